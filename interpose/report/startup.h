// What happens once, when a process turns out to use CUDA.
#pragma once

#include "kernel_db/database.h"

namespace detshim {

// Loads the signatures, reports bad settings and turns the summary on. Later calls only return the database.
const Database& start_up();

}  // namespace detshim
