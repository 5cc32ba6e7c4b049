#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec embedding_grad{
    .summary = "the gradient of an embedding, from sorted ids. `skipped` is the padding index",
    .options = {kRealType, kIndexType},
    .arguments = {{Kind::integer, {"rows", "width", "skipped"}},
                  {Kind::pointer, {"ids", "sources", "counts", "data", "out"}}},
};

}  // namespace detshim::specs
