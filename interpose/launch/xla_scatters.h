// The scatters that XLA was told not to make deterministic by itself.
#pragma once

#include <atomic>
#include <string_view>

namespace detshim {

inline constinit std::atomic<bool> scatters_are_rewritten{false};

inline bool is_xla_scatter(std::string_view symbol) {
  if (!scatters_are_rewritten.load()) return false;
  symbol = symbol.substr(0, symbol.find_last_not_of("_0123456789") + 1);
  return symbol == "scatter" || symbol == "wrapped_scatter" ||
         (symbol.ends_with("_fusion") && symbol.find("scatter") != std::string_view::npos);
}

}  // namespace detshim
