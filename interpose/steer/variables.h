// Environment variables through which a library is steered. They are answered at the moment it reads them,
// because a script may assign to them at any time before.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "interpose/loader/known_addresses.h"
#include "interpose/loader/modules.h"

namespace detshim {

struct SteeredVariable {
  const char* name;
  std::string_view readers;  // how their file names start; others get the variable as it is
  // What `reader` gets in place of `value`, which may be null. Nothing leaves it as it is.
  std::optional<std::string> (*answer)(const char* value, const Module& reader);
  // PyTorch reads one for every matrix product, and finding a caller's module takes microseconds.
  KnownAddresses other_callers{};
};

extern constinit std::array<SteeredVariable, 5> steered_variables;

// What getenv returns to the code at `caller`.
char* steer_variable(SteeredVariable& variable, char* value, const void* caller) noexcept;

}  // namespace detshim
