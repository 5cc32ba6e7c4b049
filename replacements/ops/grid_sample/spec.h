#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec grid_sample_grad{
    .summary =
        "the gradient of PyTorch's `grid_sample`. `out`, `data` and `grid` are `TensorInfo`s. With no `mode` "
        "it is cubic",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"padding"}},
                  {Kind::integer, {"mode"}, kOptional},
                  {Kind::structure, {"out", "data", "grid"}},
                  {Kind::flag, {"corners", "wants_out"}}},
    .checks_its_sizes = true,
};

}  // namespace detshim::specs
