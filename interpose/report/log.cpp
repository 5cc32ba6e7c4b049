#include "interpose/report/log.h"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/names.h"

namespace detshim {
namespace {

// One system call, so that lines from several threads or ranks do not mix.
template <class... Parts>
void write_line(const Parts&... parts) noexcept {
  const auto piece = [](std::string_view text) { return iovec{const_cast<char*>(text.data()), text.size()}; };
  const std::array pieces{piece("detshim: "), piece(parts)..., piece("\n")};
  const int saved = errno;
  while (writev(STDERR_FILENO, pieces.data(), pieces.size()) < 0 && errno == EINTR) {
  }
  errno = saved;
}

}  // namespace

void log(LogLevel level, std::string_view text) {
  if (settings().log >= level) write_line(printable(text));
}

void log_failure(std::string_view function, std::string_view why) noexcept {
  write_line("error: ", function, " failed: ", why);
}

}  // namespace detshim
