// Steers XLA through the flags that it reads from XLA_FLAGS.
#pragma once

#include <optional>
#include <string>

#include "interpose/loader/modules.h"

namespace detshim {

// The flags that `reader` gets in place of `value`, if it is an XLA.
std::optional<std::string> steer_xla_flags(const char* value, const Module& reader);

}  // namespace detshim
