// NVIDIA's licence forbids changing the code of its closed libraries.
#pragma once

#include <string>

namespace detshim {

// Whether its library's name says so, or its own name in a module that holds such a library.
bool is_nvidias_kernel(std::string_view symbol, std::string_view library, const std::string& path);

// Whether one of them is linked into the module at `path`. Some of their kernels have names like any other.
bool holds_nvidias_library(const std::string& path);

}  // namespace detshim
