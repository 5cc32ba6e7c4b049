// NVIDIA's licence forbids changing the code of its closed libraries.
#pragma once

#include <string>

namespace detshim {

// By a shared object's file name.
bool is_nvidias_library(std::string_view name);

// Whether one of them is linked into the module at `path`. Their kernels' names do not tell them from its
// own.
bool holds_nvidias_library(const std::string& path);

}  // namespace detshim
