#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec row_sum{
    .summary = "`out[r] += sum(map(data[r, :]))`. As in Eigen, a launch of one block overwrites `out`",
    .options = {kRealType, {"map", {"identity", "exp"}}},
    .arguments = {{Kind::integer, {"rows", "columns"}}, {Kind::pointer, {"data", "out"}}},
};

inline constexpr ReplacementSpec row_max{
    .summary = "`out[r] = max(out[r], max(data[r, :]))`. As in Eigen, a launch of one block overwrites `out`",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"rows", "columns"}}, {Kind::pointer, {"data", "out"}}},
};

inline constexpr ReplacementSpec sparse_cross_entropy_loss{
    .summary =
        "`out[r] += log(sum_exp[r]) - logits[r, labels[r]]`. As in Eigen, a launch of one block overwrites "
        "`out`",
    .options = {kRealType, kIndexType},
    .arguments = {{Kind::integer, {"rows", "columns"}},
                  {Kind::pointer, {"logits", "sum_exp", "labels", "out"}}},
};

}  // namespace detshim::specs
