#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec prefix_scan{
    .summary = "running sums or products. `first_tile` must be 0",
    .options = {kRealType, kSumOrProduct},
    .arguments = {{Kind::integer, {"elements", "first_tile"}}, {Kind::pointer, {"data", "out"}}},
};

}  // namespace detshim::specs
