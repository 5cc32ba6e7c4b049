#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec index_put{
    .summary =
        "PyTorch's `x[i] = v`. `axes` is an `OffsetCalculator` over `out`, `data` and the indices. `ids`, "
        "`sizes` and `strides` are arrays, of which `indices` entries count",
    .options = {kAnyType},
    .arguments = {{Kind::integer, {"elements", "indices"}},
                  {Kind::pointer, {"data", "out"}},
                  {Kind::structure, {"axes", "ids", "sizes", "strides"}}},
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec strided_assign{
    .summary =
        "PyTorch's `scatter` and `index_copy`. `axes` is an `OffsetCalculator` over `out`, then `second`, "
        "then the other",
    .options = {kAnyType, kIndexType, {"second", {"data", "ids"}}},
    .arguments = {{Kind::integer, {"elements", "segments", "segment_stride"}},
                  {Kind::pointer, {"ids", "data", "out"}},
                  {Kind::structure, {"axes"}}},
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec row_assign{
    .summary = "`out[ids[row]] = data[row]`. The width and the strides count bytes",
    .options = {kIndexType},
    .arguments = {{Kind::integer, {"rows", "width", "segments", "out_stride", "data_stride"}},
                  {Kind::pointer, {"ids", "data", "out"}}},
};

inline constexpr ReplacementSpec put{
    .summary =
        "PyTorch's `put_`. `axes` is an `OffsetCalculator` over `data` and `ids`, and `out_axes` one over "
        "`out`",
    .options = {kAnyType, {"op", {"assign", "add"}}},
    .arguments = {{Kind::integer, {"elements", "outputs"}},
                  {Kind::pointer, {"ids", "data", "out"}},
                  {Kind::structure, {"axes", "out_axes"}},
                  {Kind::flag, {"is_contiguous"}}},
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec max_unpool_2d{
    .summary = "`out[plane, ids[plane, i]] = data[plane, i]`, for contiguous images",
    .options = {kAnyType},
    .arguments = {{Kind::integer, {"elements", "data_height", "data_width", "height", "width"}},
                  {Kind::pointer, {"ids", "data", "out"}}},
};

inline constexpr ReplacementSpec max_unpool_3d{
    .summary =
        "the same for volumes. `data` and `ids` are packed accessors, and the grid's depth counts frames",
    .options = {kAnyType},
    .arguments = {{Kind::integer, {"depth", "height", "width", "first_frame"}},
                  {Kind::pointer, {"out"}},
                  {Kind::structure, {"data", "ids"}}},
    .checks_its_sizes = true,
};

}  // namespace detshim::specs
