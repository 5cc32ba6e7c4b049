// Environment variables through which a library is steered. They are answered at the moment it reads them,
// because a script may assign to them at any time before.
#pragma once

#include <algorithm>
#include <array>

#include "formats/library_variables.h"
#include "interpose/loader/known_addresses.h"

namespace detshim {

struct SteeredVariable {
  const char* name = nullptr;
  const LibraryVariable* row = nullptr;
  // PyTorch reads one for every matrix product, and finding a caller's module takes microseconds.
  KnownAddresses other_callers{};
};

constexpr bool is_answered(const LibraryVariable& row) {
  return row.pinning != Pinning::none && !is_set_on_import(row);
}

inline constexpr std::size_t kSteeredVariables = std::ranges::count_if(kLibraryVariables, is_answered);
extern constinit std::array<SteeredVariable, kSteeredVariables> steered_variables;

// Counts a variable that has `value`, which detshim or else the user gave it.
void count_pin(const LibraryVariable& row, const char* value, bool is_ours);

// What getenv returns to the code at `caller`.
char* steer_variable(SteeredVariable& variable, char* value, const void* caller) noexcept;

}  // namespace detshim
