#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec whole_counts{
    .summary = "runs the original, a histogram that counts in floats, if no count can pass 2^24 and so round",
    .options = {kWideType},
    .arguments = {{Kind::integer, {"elements"}}},
};

inline constexpr ReplacementSpec one_block_wide{
    .summary =
        "runs the original with the grid's first axis cut to 1, for a kernel whose blocks loop over that "
        "axis and race only along it",
};

}  // namespace detshim::specs
