// Finds kernels whose threads can be run in any order, and by any thread of another grid.
#pragma once

#include "rewrite/analysis/deferral.h"

namespace detshim::ptx {

// From registers into registers, within one thread.
bool only_computes(Mnemonic name);

// True if each thread only loads, computes and adds to global memory, and knows its place by %tid and %ctaid.
// A loop over the grid reads %nctaid, and so does not count.
bool has_independent_threads(const Deferral& plan);

// True if a thread's only effects are its deferred updates, and a second run of it makes the same ones, given
// that it reads nothing that they go to.
bool can_run_again(const Deferral& plan);

}  // namespace detshim::ptx
