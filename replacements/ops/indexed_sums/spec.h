#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec index_add{
    .summary =
        "PyTorch's `index_add`. `out`, `data` and `ids` are `TensorInfo`s. As a check, it needs a slice's "
        "`width` or all `elements`",
    .options = {kRealType, kIndexType},
    .arguments = {{Kind::integer, {"out_axis", "data_axis", "segments"}},
                  {Kind::structure, {"out", "data", "ids"}},
                  {Kind::element, {"factor"}},
                  {Kind::integer, {"width", "elements"}, kOptional}},
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec index_multiply{
    .summary = "`index_add` with products in place of sums",
    .options = index_add.options,
    .arguments = index_add.arguments,
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec strided_scatter_add{
    .summary = "PyTorch's `scatter_add`. `axes` is an `OffsetCalculator` over `out`, `data` and `ids`",
    .options = {kRealType, kIndexType},
    .arguments = {{Kind::integer, {"elements", "segments", "segment_stride"}},
                  {Kind::pointer, {"ids", "data", "out"}},
                  {Kind::structure, {"axes"}}},
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec strided_scatter_multiply{
    .summary = "`strided_scatter_add` with products in place of sums",
    .options = strided_scatter_add.options,
    .arguments = strided_scatter_add.arguments,
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec row_scatter_add{
    .summary =
        "`out[ids[r], :] += data[r, :]`, for rows that need not lie side by side. `unit` is that of the "
        "width and the strides",
    .options = {kRealType, kIndexType, {"unit", {"bytes", "elements"}}},
    .arguments = {{Kind::integer, {"rows", "width", "segments", "out_stride", "data_stride"}},
                  {Kind::pointer, {"ids", "data", "out"}}},
};

inline constexpr ReplacementSpec strided_bincount{
    .summary = "PyTorch's weighted `bincount`. `out`, `data` and `ids` are `TensorInfo`s",
    .options = {kWideType, {"index", {"i8", "i16", "i32", "i64"}}},
    .arguments = {{Kind::integer, {"bins", "least", "most", "elements"}},
                  {Kind::structure, {"out", "data", "ids"}}},
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec bag_max_grad{
    .summary = "the gradient of PyTorch's `embedding_bag` in max mode. `skipped` is the padding index",
    .options = {kRealType, kIndexType},
    .arguments = {{Kind::integer, {"rows", "width", "outputs", "skipped"}},
                  {Kind::pointer, {"ids", "data", "out"}}},
};

}  // namespace detshim::specs
