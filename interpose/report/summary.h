// What detshim did and found, counted as it happens, reported at once, and summed up at exit.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "formats/report.h"

namespace detshim {

inline constexpr int kStrictExitStatus = 86;

class Tally {
 public:
  // Bad news is printed at the first call, because a process that is killed, or a notebook, never shows the
  // summary. In strict mode the call then does not return, so make it before the kernel runs.
  void add() {
    if (count_.fetch_add(1, std::memory_order_relaxed) == 0 || stops_) [[unlikely]]
      announce();
  }
  [[nodiscard]] std::uint64_t count() const { return count_.load(std::memory_order_relaxed); }
  [[nodiscard]] const Entry& entry() const { return *entry_; }

 private:
  friend Tally& tally(Entry entry);
  [[gnu::cold]] void announce();

  std::atomic<std::uint64_t> count_{0};
  bool stops_ = false;
  const Entry* entry_ = nullptr;
};

// The counter for one entry of the report; it lives for ever.
Tally& tally(Entry entry);
Tally& tally(Outcome outcome, std::string_view subject, std::string_view detail = {});

// Whether audit mode or DETSHIM_DISABLE rules the steering `id` out. If so, the use is counted.
bool count_if_left_alone(std::string_view id);

// From now on this process has a report and prints a summary at exit.
void enable_summary();

Summary summary_so_far();

// The lines since the last call. From the first call on, warnings are kept for the next and not printed.
std::string take_warnings();

// At exit. It calls `count_the_rest` first, unless this process has no summary.
void print_summary(void (*count_the_rest)()) noexcept;

// Ends the process as strict mode does, in any mode, with `why` as its error.
[[noreturn]] void stop(std::string_view why);

}  // namespace detshim
