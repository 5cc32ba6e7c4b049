#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec resize_grad{
    .summary = "the gradient of a resize, channels last. For `bilinear`, `data` is float",
    .options = {kRealType,
                {"method", {"bilinear", "nearest"}},
                {"grid", {"half-pixel", "legacy", "corners"}}},
    .arguments = {{Kind::integer, {"elements", "height", "width", "channels", "data_height", "data_width"}},
                  {Kind::pointer, {"data", "out"}},
                  {Kind::real, {"scale_y", "scale_x"}}},
};

}  // namespace detshim::specs
