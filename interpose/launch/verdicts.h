// Judges a kernel at its first launch: by its signature, or else by its code.
#pragma once

#include "interpose/launch/kernel.h"

namespace detshim {

// `handle` is a CUfunction or a CUkernel. Returns null if the driver does not know it.
const Kernel* identify(CUfunction handle, int architecture);

// As if it had no signature. The driver must know it.
const Kernel* identify_by_code(CUfunction handle, int architecture);

}  // namespace detshim
