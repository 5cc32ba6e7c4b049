#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec grid_sample_grad{
    .summary = "the gradient of PyTorch's `grid_sample`. `out`, `data` and `grid` are `TensorInfo`s",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"mode", "padding"}},
                  {Kind::structure, {"out", "data", "grid"}},
                  {Kind::flag, {"corners", "wants_out"}}},
    .checks_its_sizes = true,
};

}  // namespace detshim::specs
