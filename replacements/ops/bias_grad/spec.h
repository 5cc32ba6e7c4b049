#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec bias_grad{
    .summary = "`out[c] += sum(data[:, c, :])`. It needs `batch` or `elements`; `image` is 1 if absent",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"channels"}},
                  {Kind::pointer, {"data", "out"}},
                  {Kind::integer, {"elements", "batch", "image"}, kOptional}},
};

}  // namespace detshim::specs
