// Starting programs with the library preloaded.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"

namespace detshim::cli {

// The library that belongs to this command. Throws if there is none, or LD_PRELOAD cannot hold its path.
std::string find_library();

// This process's LD_PRELOAD with `library` in place of any other copy of detshim.
std::string preloads_with(std::string_view library);

bool is_preloaded();

// Puts them into this process's environment.
void set_variables(const Environment& variables);

// Becomes `command`. If that fails it says why, and returns the exit status that a shell would give.
int execute(const std::vector<std::string>& command);

}  // namespace detshim::cli
