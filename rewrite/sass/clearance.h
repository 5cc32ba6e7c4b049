// Whether kernels may be patched for a GPU. `detshim doctor` tries patches on it, in a process that can be
// lost, and leaves the outcome in the cache.
#pragma once

#include "base/code_cache.h"

namespace detshim::sass {

inline constexpr std::string_view kSelfTestCommand = "`detshim doctor`";

// An outcome holds for one release of detshim, one model of GPU and one driver.
class Clearance {
 public:
  static constexpr std::string_view kPassed = "passed";

  // `driver` is a driver_identity.
  Clearance(std::string model, int architecture, std::string_view driver);

  // kPassed, or what went wrong.
  [[nodiscard]] std::optional<std::string> outcome(const CodeCache& cache) const { return cache.find(key_); }
  void record(const CodeCache& cache, std::string_view outcome) const { cache.keep(key_, outcome); }

  // Why nothing may be patched for it. Empty if kernels may be.
  [[nodiscard]] std::string obstacle(const CodeCache& cache) const;

  bool operator==(const Clearance&) const = default;

 private:
  std::string model_;
  int architecture_;
  std::string key_;
};

}  // namespace detshim::sass
