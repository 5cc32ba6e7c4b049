// Kernel names, for matching and for people.
#pragma once

#include <string>
#include <string_view>

namespace detshim {

// Returns `symbol` itself if it is not a C++ name, or is too long for the demangler.
std::string demangle(const std::string& symbol);

// The qualified name without result type, template arguments and parameters.
std::string family_of(const std::string& symbol);

// Forward or gradient. Its deterministic form has the same name, so no signature can tell them apart.
bool is_cudnn_attention(std::string_view symbol);

// Writes every byte that is not printable ASCII as \xNN, so that a name from a binary is only ever text.
std::string printable(std::string_view text);

}  // namespace detshim
