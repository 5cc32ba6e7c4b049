#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec first_match{
    .summary =
        "runs the original, which picks `values` from slices of `data`, and then sets `ids` to the first "
        "place of each. The three are `TensorInfo`s",
    .options = {{"dtype", {"f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64"}}},
    .arguments = {{Kind::integer, {"slices", "length", "stride"}},
                  {Kind::structure, {"values", "ids", "data"}}},
    .checks_its_sizes = true,
};

}  // namespace detshim::specs
