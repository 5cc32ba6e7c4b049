#include "interpose/steer/inductor.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "base/libc_dlsym.h"
#include "formats/settings.h"
#include "interpose/launch/kernels.h"
#include "interpose/report/log.h"

// NOLINTNEXTLINE(readability-identifier-naming): Python's
extern "C" [[gnu::weak, gnu::visibility("default")]] void Py_Initialize();

namespace detshim {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 3> kPins{
    {{"TORCHINDUCTOR_FORCE_FILTER_REDUCTION_CONFIGS", "1"},
     {"TORCHINDUCTOR_DYNAMIC_SCALE_RBLOCK", "0"},
     {"TORCHINDUCTOR_SHAPE_PADDING", "0"}}};

// Python copies the environment when it starts and never calls getenv, so these have to be set before.
// TORCHINDUCTOR_DETERMINISTIC will not do: PyTorch 2.11 clears it after the first frame that it compiles.
[[gnu::constructor]] void pin_choices() noexcept {
  if (!Py_Initialize) return;
  best_effort([] {
    // Not settings(), which a script can still change.
    const Settings at_start = read_settings(environ);
    if (at_start.mode == Mode::off || at_start.leaves_alone(kCompileSteering)) return;
    for (const auto& [name, value] : kPins) setenv(name, value, 0);
  });
}

// Without Python, compiled kernels were tuned ahead of time and the pins mean nothing.
void report_missing_pins() {
  if (settings().leaves_alone(kCompileSteering) || !libc_dlsym()(RTLD_DEFAULT, "Py_Initialize")) return;
  for (const auto& [name, pinned] : kPins) {
    const char* value = std::getenv(name);
    if (value && std::string_view(value) == pinned) continue;
    tally(Outcome::not_fixed, kCompileSteering,
          value ? fmt::format("your {}={} is kept", name, value)
                : fmt::format("Python did not get {}={}; set it for the job", name, pinned))
        .add();
  }
}

}  // namespace

void watch_for_timed_forms(CUfunction handle, const Kernel& kernel) {
  // Two graphs can also have kernels of one name, but do not repeat one and then start the other so soon.
  constexpr std::uint64_t kLeastTimedLaunches = 5;
  constexpr double kMostMilliseconds = 1000;
  struct Form {
    CUfunction handle = nullptr;
    const Kernel* kernel = nullptr;
    std::uint64_t launches_before = 0;
    Stopwatch age{};
  };
  const std::string& name = kernel.symbol;
  if (!name.starts_with("triton_")) return;
  static constinit std::atomic<bool> has_checked_pins{false};
  if (!has_checked_pins.exchange(true)) report_missing_pins();
  static auto* latest = new std::pair<std::mutex, Form>;
  std::unique_lock lock(latest->first);
  const Form last = std::exchange(latest->second, {handle, &kernel, kernel.counter->count()});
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
