#include "interpose/steer/inductor.h"

#include <unistd.h>

#include <atomic>
#include <mutex>

#include "base/formatted.h"
#include "base/lasting.h"
#include "base/libc_dlsym.h"
#include "formats/library_variables.h"
#include "formats/settings.h"
#include "interpose/launch/kernel.h"
#include "interpose/report/log.h"

// NOLINTNEXTLINE(readability-identifier-naming): Python's
extern "C" [[gnu::weak, gnu::visibility("default")]] void Py_Initialize();

namespace detshim {
namespace {

bool is_set_for_python(const LibraryVariable& row, const Settings& settings) {
  return row.pinning == Pinning::at_python_start && !settings.leaves_alone(row.id);
}

[[gnu::constructor]] void pin_choices() noexcept {
  if (!Py_Initialize) return;
  best_effort([] {
    // Not settings(), which a script can still change.
    const Settings at_start = read_settings(environ);
    if (at_start.mode == Mode::off) return;
    for (const LibraryVariable& row : kLibraryVariables) {
      if (is_set_for_python(row, at_start)) setenv(row.name, row.safe[0], 0);
    }
  });
}

// Without Python, compiled kernels were tuned ahead of time and the pins mean nothing.
void report_missing_pins() {
  if (!libc_dlsym()(RTLD_DEFAULT, "Py_Initialize")) return;
  for (const LibraryVariable& row : kLibraryVariables) {
    if (row.id != kCompileSteering || !is_set_for_python(row, settings())) continue;
    const char* value = std::getenv(row.name);
    if (value && std::string_view(value) == row.safe[0]) continue;
    tally(Outcome::not_fixed, row.id,
          value ? formatted("your {}={} is kept", row.name, value)
                : formatted("Python did not get {}={}; set it for the job", row.name, row.safe[0]))
        .add();
  }
}

}  // namespace

void watch_for_timed_forms(CUfunction handle, const Kernel& kernel) {
  // Two graphs can also have kernels of one name, but do not repeat one and then start the other so soon.
  constexpr std::uint64_t kLeastTimedLaunches = 5;
  constexpr double kMostMilliseconds = 1000;
  struct Variant {
    CUfunction handle = nullptr;
    const Kernel* kernel = nullptr;
    std::uint64_t launches_before = 0;
    Stopwatch age{};
  };
  const std::string& name = kernel.symbol;
  if (!name.starts_with("triton_")) return;
  static constinit std::atomic<bool> has_checked_pins{false};
  if (!has_checked_pins.exchange(true)) report_missing_pins();
  auto& [mutex, latest] = immortal<std::pair<std::mutex, Variant>>();
  std::unique_lock lock(mutex);
  const Variant last = std::exchange(latest, {handle, &kernel, kernel.counter->count()});
  lock.unlock();
  const bool is_elementwise = name.starts_with("triton_poi_") || name.starts_with("triton_for_");
  if (is_elementwise || !last.kernel || last.kernel->symbol != name || last.handle == handle ||
      last.kernel->counter->count() < last.launches_before + kLeastTimedLaunches ||
      last.age.milliseconds() > kMostMilliseconds || count_if_left_alone(kCompileSteering))
    return;
  tally(Outcome::not_fixed, kCompileSteering,
        "it picks among forms of a kernel by timing; use PyTorch 2.11 or later, without max-autotune")
      .add();
}

}  // namespace detshim
