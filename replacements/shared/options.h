// The options that the specs of several ops have.
#pragma once

#include "kernel_db/replacement_spec.h"

namespace detshim::specs {

using Kind = ArgumentSpec::Kind;
inline constexpr bool kOptional = true;

inline constexpr OptionSpec kRealType{"dtype", {"f16", "bf16", "f32", "f64"}};
inline constexpr OptionSpec kRealTypeButBf16{"dtype", {"f16", "f32", "f64"}};
inline constexpr OptionSpec kWideType{"dtype", {"f32", "f64"}};
inline constexpr OptionSpec kAnyType{"dtype",
                                     {"f16", "bf16", "f32", "f64", "c64", "c128", "i8", "i16", "i32", "i64"}};
inline constexpr OptionSpec kIndexType{"index", {"i32", "i64"}};
inline constexpr OptionSpec kSumOrProduct{"op", {"sum", "prod"}};

}  // namespace detshim::specs
