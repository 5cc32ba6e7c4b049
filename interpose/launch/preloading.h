// The driver's load of a module waits for all that the GPU runs, and holds up every launch meanwhile. A
// program knows when its own loads happen, but not of a rewritten kernel's, which must not wait for a kernel
// that is waiting for the program.
#pragma once

#include "interpose/launch/images.h"
#include "interpose/launch/kernel.h"

namespace detshim {

const CodeCache& code_cache();

// Gives the rewritten code, if any, of a function in the same image as an examined kernel.
using RewrittenBeside = std::shared_ptr<const rewriter::RewrittenKernel> (*)(CUfunction, const Examination&);

// For a kernel that is about to be launched for the first time. If it waits for others, this loads the
// rewritten code of the kernels beside it, which the program has loaded with it.
void load_ahead_of(CUfunction handle, const Kernel& kernel, const Examination& examination,
                   RewrittenBeside rewritten_beside);

// Comes just before any other load. Throws Declined if that might never end.
void before_load();

}  // namespace detshim
