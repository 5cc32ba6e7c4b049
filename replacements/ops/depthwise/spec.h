#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec depthwise_filter_grad{
    .summary = "the filter's gradient of a depthwise convolution",
    .options = {kRealType, {"layout", {"nhwc", "nchw"}}},
    .arguments = {{Kind::integer,
                   {"batch", "height", "width", "channels", "filter_height", "filter_width", "multiplier",
                    "stride", "pad_y", "pad_x", "data_height", "data_width", "data_channels"}},
                  {Kind::pointer, {"image", "data", "out"}},
                  {Kind::integer, {"elements"}, kOptional}},
    .checks_its_sizes = true,
};

}  // namespace detshim::specs
