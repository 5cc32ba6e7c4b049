#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ArgumentSpec kDilationSizes{
    Kind::integer,
    {"batch", "height", "width", "channels", "filter_height", "filter_width", "data_height", "data_width",
     "stride_y", "stride_x", "rate_y", "rate_x", "pad_y", "pad_x"}};

inline constexpr ReplacementSpec dilation_input_grad{
    .summary = "the image's gradient of greyscale dilation, channels last",
    .options = {kRealType},
    .arguments = {kDilationSizes, {Kind::pointer, {"image", "filter", "data", "out"}}},
};

inline constexpr ReplacementSpec dilation_filter_grad{
    .summary = "the filter's gradient of greyscale dilation, channels last",
    .options = {kRealType},
    .arguments = {kDilationSizes, {Kind::pointer, {"image", "filter", "data", "out"}}},
};

}  // namespace detshim::specs
