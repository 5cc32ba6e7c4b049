// Lines on stderr. Nothing ever goes to stdout.
#pragma once

#include <chrono>
#include <exception>
#include <string_view>

#include "formats/settings.h"

namespace detshim {

// Prints if DETSHIM_LOG is at `level` or above, so LogLevel::quiet always prints.
void log(LogLevel level, std::string_view text);

// For the debug lines that show what detshim adds to a start-up.
class Stopwatch {
 public:
  [[nodiscard]] double milliseconds() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// For bookkeeping, which must not make the program's own call fail. A launch that then lacks something says
// so.
template <class Step>
void best_effort(const Step& step) {
  try {
    step();
  } catch (const std::exception& error) {
    log(LogLevel::debug, error.what());
  }
}

// Says that a hooked call returns an error because of detshim. Allocates nothing.
void log_failure(std::string_view function, std::string_view why) noexcept;

}  // namespace detshim
