// Where in the program the current launch comes from. Each is empty if it cannot be told.
#pragma once

#include <string>

namespace detshim::inspect {

// From the symbols on this thread's stack, which only PyTorch has.
std::string framework_op();

// The innermost line outside Python's libraries: of this thread, or else of the main one.
std::string python_line();

}  // namespace detshim::inspect
