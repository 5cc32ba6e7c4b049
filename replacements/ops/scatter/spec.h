#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr OptionSpec kUpdate{"op", {"assign", "add", "sub", "mul", "div"}};

inline constexpr ReplacementSpec scatter{
    .summary = "`out[ids[r], :] op= data[r, :]`. Integers can only be assigned",
    .options = {kAnyType, kIndexType, kUpdate},
    .arguments = {{Kind::integer, {"rows", "elements", "segments"}}, {Kind::pointer, {"ids", "data", "out"}}},
};

inline constexpr ReplacementSpec scatter_nd{
    .summary =
        "`scatter` at tuples of indices. `shape` and `strides` are arrays of up to eight 64-bit integers",
    .options = {kAnyType, kIndexType, kUpdate},
    .arguments = {{Kind::integer, {"rows", "width"}},
                  {Kind::pointer, {"ids", "data", "out"}},
                  {Kind::integers, {"shape", "strides"}}},
};

inline constexpr ReplacementSpec max_pool_argmax_grad{
    .summary = "the gradient of max pooling, from the stored place of each maximum",
    .options = {kRealType, kIndexType},
    .arguments = {{Kind::integer, {"elements", "image_elements", "image_outputs"}},
                  {Kind::pointer, {"ids", "data", "out"}},
                  {Kind::flag, {"ids_include_batch"}},
                  {Kind::integer, {"outputs"}, kOptional}},
};

inline constexpr ReplacementSpec bincount{
    .summary =
        "a histogram of each row of `ids`. `weights` is the number of weights in `data`, which may be 0",
    .options = {kRealType, kIndexType},
    .arguments = {{Kind::integer, {"rows", "columns", "bins", "weights"}},
                  {Kind::pointer, {"ids", "data", "out"}}},
};

}  // namespace detshim::specs
