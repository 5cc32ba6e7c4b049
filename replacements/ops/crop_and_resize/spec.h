#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ArgumentSpec kCropSizes{
    Kind::integer, {"box_count", "batch", "height", "width", "crop_height", "crop_width", "channels"}};

inline constexpr ReplacementSpec crop_image_grad{
    .summary = "the image's gradient of `crop_and_resize`, channels last. `data` is float",
    .options = {kRealTypeButBf16},
    .arguments = {kCropSizes, {Kind::pointer, {"data", "boxes", "ids", "out"}}, {Kind::flag, {"nearest"}}},
};

inline constexpr ReplacementSpec crop_box_grad{
    .summary = "the boxes' gradient of `crop_and_resize`, channels last. `data` and `out` are float",
    .options = {kRealTypeButBf16},
    .arguments = {kCropSizes, {Kind::pointer, {"data", "image", "boxes", "ids", "out"}}},
};

}  // namespace detshim::specs
