// This process's trace, which `detshim check` and `detshim hunt` read.
#pragma once

#include <string_view>

#include "formats/trace.h"

namespace detshim::inspect {

// Adds to this process's trace.
void write(TraceLine line);

// Says, once for each kernel and reason, that a hunt passes it over.
void note_skip(std::string_view symbol, std::string_view why);

}  // namespace detshim::inspect
