#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec pad_grad{
    .summary = "the gradient of PyTorch's padding. `out` and `data` are packed accessors",
    .options = {kRealType, {"edge", {"reflect", "replicate"}}},
    .arguments = {{Kind::integer, {"left"}},
                  {Kind::structure, {"out", "data"}},
                  {Kind::integer, {"top", "front", "first_channel", "first_image"}, kOptional}},
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec flat_reflection_grad{
    .summary =
        "the gradient of PyTorch's reflection padding of contiguous tensors. The optional arguments are for "
        "2D",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"width", "left", "right"}},
                  {Kind::pointer, {"data", "out"}},
                  {Kind::integer,
                   {"height", "top", "bottom", "channels", "first_channel", "first_image"},
                   kOptional}},
};

inline constexpr ReplacementSpec row_reflection_grad{
    .summary = "the gradient of reflection padding of contiguous rows, whatever the grid",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"rows", "width", "left", "data_width"}}, {Kind::pointer, {"data", "out"}}},
};

}  // namespace detshim::specs
