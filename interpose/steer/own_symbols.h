// Finds a library's functions and data by name, whether or not it exports them.
#pragma once

#include <span>
#include <vector>

#include "interpose/loader/modules.h"

namespace detshim {

// An address for each name, or none at all if one is missing. What is not exported is looked up in the symbol
// table of the module's file, which may be stripped, or may have been replaced since it was loaded.
std::vector<void*> own_symbols(const Module& module, std::span<const char* const> names);

}  // namespace detshim
