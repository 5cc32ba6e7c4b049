// The specs of all ops, without their code. cmake/Ops.cmake generates the definition from the folders in
// ops/.
#pragma once

#include "kernel_db/replacement_spec.h"

namespace detshim {

Replacements all_replacements();

}  // namespace detshim
