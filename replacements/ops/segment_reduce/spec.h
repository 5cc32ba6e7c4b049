#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec unsorted_segment_reduce{
    .summary =
        "`out[ids[r], :] op= data[r, :]`, skipping ids out of range. Complex numbers can only be summed",
    .options = {{"dtype", {"f16", "bf16", "f32", "f64", "c64", "c128"}}, kIndexType, kSumOrProduct},
    .arguments = {{Kind::integer, {"rows", "width", "segments"}}, {Kind::pointer, {"ids", "data", "out"}}},
};

inline constexpr ReplacementSpec sorted_segment_reduce{
    .summary = "`out[ids[r], :] op= data[r, :]`, for sorted ids. `initial` must be the identity",
    .options = {kRealType, kIndexType, kSumOrProduct},
    .arguments = {{Kind::integer, {"rows", "width", "segments"}},
                  {Kind::pointer, {"ids", "data", "out"}},
                  {Kind::element, {"initial"}, kOptional}},
};

}  // namespace detshim::specs
