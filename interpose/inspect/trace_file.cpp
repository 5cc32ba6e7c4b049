// Writes this process's trace.
#include <fcntl.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>
#include <set>

#include "base/formatted.h"
#include "base/lasting.h"
#include "formats/settings.h"
#include "interpose/inspect/trace_file.h"
#include "interpose/report/log.h"

namespace detshim::inspect {
namespace {

struct TraceFile {
  std::mutex mutex;
  pid_t owner = getpid();
  int descriptor = open(formatted("{}/{}", settings().inspection.folder, owner).c_str(),
                        O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  std::string pending = to_text({.kind = TraceLine::Kind::rank, .text = rank_in_job()});
  std::uint64_t flush_time = 0;

  // A trace with a hole could make different runs look the same.
  void flush() {
    while (!pending.empty()) {
      const ssize_t written = ::write(descriptor, pending.data(), pending.size());
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) {
        log(LogLevel::quiet,
            formatted("error: cannot write to {}: {}", settings().inspection.folder, std::strerror(errno)));
        _exit(EXIT_FAILURE);
      }
      pending.erase(0, written);
    }
  }
};

constinit std::atomic<TraceFile*> opened{nullptr};

[[gnu::destructor]] void flush_at_exit() noexcept {
  TraceFile* file = opened.load();
  if (!file || file->owner != getpid()) return;
  const std::scoped_lock lock(file->mutex);
  file->flush();
}

}  // namespace

void write(TraceLine line) {
  constexpr std::uint64_t kNanosecondsBetweenFlushes = 100'000'000;
  static TraceFile* file = opened = new TraceFile;
  const std::scoped_lock lock(file->mutex);
  line.time = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  file->pending += to_text(line);
  // The others are many, and matter only if something follows them. A program may leave without exit
  // handlers.
  const bool can_wait = line.kind == TraceLine::Kind::launch || line.kind == TraceLine::Kind::upload;
  if (can_wait && line.time < file->flush_time) return;
  file->flush();
  file->flush_time = line.time + kNanosecondsBetweenFlushes;
}

void note_skip(std::string_view symbol, std::string_view why) {
  auto& noted = immortal<std::pair<std::mutex, std::set<std::string>>>();
  const std::string text = formatted("{} {}", symbol, why);
  const std::scoped_lock lock(noted.first);
  if (noted.second.insert(text).second) write({.kind = TraceLine::Kind::skip, .text = text});
}

}  // namespace detshim::inspect
