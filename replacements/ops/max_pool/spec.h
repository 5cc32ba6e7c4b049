#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec adaptive_max_grad{
    .summary = "the gradient of PyTorch's adaptive max pooling. The optional arguments are for 3D",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"height", "width", "data_height", "data_width"}},
                  {Kind::pointer, {"ids", "data", "out"}},
                  {Kind::integer, {"depth", "data_depth", "first_frame"}, kOptional}},
};

inline constexpr ReplacementSpec max_pool_3d_grad{
    .summary = "the gradient of PyTorch's 3D max pooling",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"height", "width", "data_height", "data_width"}},
                  {Kind::pointer, {"ids", "data", "out"}},
                  {Kind::integer, {"batch", "channels", "depth", "data_depth", "first_frame"}},
                  {Kind::flag, {"channels_last"}}},
};

inline constexpr ReplacementSpec fractional_max_grad{
    .summary =
        "the gradient of PyTorch's fractional max pooling. `out`, `data` and `ids` are packed accessors",
    .options = {kRealType},
    .arguments = {{Kind::structure, {"out", "data", "ids"}}},
    .checks_its_sizes = true,
};

}  // namespace detshim::specs
