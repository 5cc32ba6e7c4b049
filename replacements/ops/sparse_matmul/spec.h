#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec sparse_dense_matmul{
    .summary =
        "a sparse matrix times a dense one. `rows` and `columns` are the output's, which is float for `f16`",
    .options = {{"dtype", {"f16", "f32", "f64", "c64", "c128"}},
                kIndexType,
                {"sparse", {"plain", "adjoint"}},
                {"dense", {"plain", "adjoint"}}},
    .arguments = {{Kind::integer, {"entries", "rows", "columns", "dense_rows", "dense_columns"}},
                  {Kind::pointer, {"ids", "values", "dense", "out"}}},
};

}  // namespace detshim::specs
