// What the steering of XLA leaves to be done when its kernels are launched.
#pragma once

#include <atomic>
#include <string_view>

#include "interpose/report/summary.h"

namespace detshim {

// XLA may have left some as they are: see interpose/steer/xla_passes.h.
inline constinit std::atomic<bool> scatters_are_rewritten{false};

inline bool is_xla_scatter(std::string_view symbol) {
  if (!scatters_are_rewritten.load()) return false;
  symbol = symbol.substr(0, symbol.find_last_not_of("_0123456789") + 1);
  return symbol == "scatter" || symbol == "wrapped_scatter" ||
         (symbol.ends_with("_fusion") && symbol.find("scatter") != std::string_view::npos);
}

// The counter of an XLA that cannot be steered. Old TensorFlows start theirs in every job, and few use it.
inline constinit std::atomic<Tally*> unsteered_xla{nullptr};

// For a kernel that was compiled at run time. TensorFlow's own tuner of convolutions compiles one too.
inline void count_unsteered_xla(std::string_view symbol) {
  if (symbol == "redzone_checker") return;
  if (Tally* counter = unsteered_xla.exchange(nullptr)) counter->add();
}

}  // namespace detshim
