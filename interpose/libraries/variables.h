// Environment variables through which a library is steered. They are answered at the moment it reads them,
// because a script may assign to them at any time before.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "interpose/modules.h"

namespace detshim {

struct SteeredVariable {
  const char* name;
  // What `reader` gets in place of `value`, which may be null. Nothing leaves it as it is.
  std::optional<std::string> (*answer)(const char* value, const Module& reader);
};

extern const std::array<SteeredVariable, 5> kSteeredVariables;

// What getenv returns to the code at `caller`.
char* steer_variable(const SteeredVariable& variable, char* value, const void* caller) noexcept;

}  // namespace detshim
