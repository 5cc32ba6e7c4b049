#include "base/replace_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <system_error>
#include <utility>

#include "base/hash.h"

namespace detshim {
namespace {

// Completes `name`. Not mkostemp, whose files are always private.
int create_draft(std::string& name, mode_t permissions) {
  constexpr int kAttempts = 100;
  const std::string start = name;
  for (int attempt = 1;; ++attempt) {
    const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
    const std::uint64_t hash = Hash().add(std::to_string(now)).add(std::to_string(getpid())).value();
    name = start + std::to_string(100000 + hash % 900000);
    // O_EXCL also refuses a link that someone has put there.
    const int file = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    if (file >= 0) return file;
    if (errno != EEXIST || attempt == kAttempts) throw std::system_error(errno, std::generic_category());
  }
}

bool write_all(int file, std::string_view content) {
  while (!content.empty()) {
    const ssize_t done = write(file, content.data(), content.size());
    if (done < 0 && errno != EINTR) return false;
    if (done > 0) content.remove_prefix(done);
  }
  return true;
}

}  // namespace

void replace_file(const std::string& path, std::string_view content, std::string_view draft_prefix,
                  mode_t permissions, int* held) {
  std::string draft = path.substr(0, path.rfind('/') + 1).append(draft_prefix);
  int file = create_draft(draft, permissions);
  if (held) flock(file, LOCK_EX | LOCK_NB);
  // A network file system may tell of a failed write only at the close.
  const bool is_replaced = write_all(file, content) && (held || close(std::exchange(file, -1)) == 0) &&
                           std::rename(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (is_replaced && held) std::swap(file, *held);
  if (file >= 0) close(file);
  if (is_replaced) return;
  unlink(draft.c_str());
  throw std::system_error(error, std::generic_category());
}

}  // namespace detshim
