#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ArgumentSpec kRegionSizes{
    Kind::integer,
    {"elements", "outputs", "channels", "height", "width", "data_height", "data_width", "region_stride",
     "channel_stride", "row_stride", "column_stride"}};

inline constexpr ReplacementSpec roi_align_grad{
    .summary = "the gradient of torchvision's `roi_align`. The strides are those of `data`",
    .options = {kRealTypeButBf16},
    .arguments = {kRegionSizes,
                  {Kind::pointer, {"regions", "data", "out"}},
                  {Kind::integer, {"ratio"}},
                  {Kind::element, {"scale"}},
                  {Kind::flag, {"aligned"}}},
};

inline constexpr ReplacementSpec roi_pool_grad{
    .summary = "the gradient of torchvision's `roi_pool`. The strides are those of `data`",
    .options = {kRealTypeButBf16},
    .arguments = {kRegionSizes, {Kind::pointer, {"regions", "ids", "data", "out"}}},
};

inline constexpr ReplacementSpec deformable_input_grad{
    .summary = "the input's gradient of torchvision's `deform_conv2d`",
    .options = {kRealTypeButBf16},
    .arguments = {{Kind::integer,
                   {"elements", "batch", "channels", "groups", "height", "width", "filter_height",
                    "filter_width", "data_height", "data_width", "stride_y", "stride_x", "rate_y", "rate_x",
                    "pad_y", "pad_x"}},
                  {Kind::pointer, {"offsets", "mask", "data", "out"}},
                  {Kind::flag, {"has_mask"}}},
};

}  // namespace detshim::specs
