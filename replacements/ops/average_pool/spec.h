#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec adaptive_average_grad{
    .summary = "the gradient of PyTorch's adaptive average pooling. The optional arguments are for 3D",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"height", "width", "data_height", "data_width"}},
                  {Kind::pointer, {"data", "out"}},
                  {Kind::integer, {"depth", "data_depth", "first_frame"}, kOptional}},
};

inline constexpr ReplacementSpec average_pool_grad{
    .summary =
        "the gradient of PyTorch's 3D average pooling. `out` and `data` are packed accessors. It needs "
        "`divisor`, where 0 is none, or both other optional arguments",
    .options = {kRealType},
    .arguments = {{Kind::integer,
                   {"window_z", "window_y", "window_x", "stride_z", "stride_y", "stride_x", "pad_z", "pad_y",
                    "pad_x", "first_frame"}},
                  {Kind::structure, {"out", "data"}},
                  {Kind::flag, {"counts_padding"}},
                  {Kind::integer, {"divisor"}, kOptional},
                  {Kind::flag, {"has_divisor"}, kOptional},
                  {Kind::real, {"real_divisor"}, kOptional}},
    .checks_its_sizes = true,
};

}  // namespace detshim::specs
