#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec interpolation_grad{
    .summary =
        "the gradient of PyTorch's interpolation. `out` and `data` are 64-bit packed accessors; the smooth "
        "filters are antialiased",
    .options = {kRealType, {"filter", {"linear", "cubic", "smooth-linear", "smooth-cubic"}}},
    .arguments = {{Kind::structure, {"out", "data"}},
                  {Kind::real, {"scale_x"}},
                  {Kind::real, {"scale_y", "scale_z"}, kOptional},
                  {Kind::flag, {"corners"}, kOptional}},
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec bilinear_grad{
    .summary =
        "the gradient of PyTorch's bilinear interpolation. With `elements`, the channels are last; without "
        "it, they are all the planes of a batch",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"height", "width", "data_height", "data_width", "channels"}},
                  {Kind::pointer, {"data", "out"}},
                  {Kind::real, {"scale_y", "scale_x"}},
                  {Kind::flag, {"corners"}},
                  {Kind::integer, {"elements"}, kOptional}},
};

}  // namespace detshim::specs
