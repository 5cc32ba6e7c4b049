// Launches the original kernel again, in a way that is deterministic.
#pragma once

#include <vector>

#include "kernel_db/arguments.h"
#include "runtime/plan.h"

namespace detshim {

struct Rerun {
  Grid grid;
  std::vector<ArgumentChange> changes{};
};

// Puts one on the queue.
void rerun(Queue& queue, const Arguments& arguments, const Rerun& variant);
Plan rerun_once(const Arguments& arguments, Rerun variant);

// For a kernel whose blocks loop over the grid's first axis, and meet only along it.
Plan rerun_one_block_wide(const Arguments& arguments);

}  // namespace detshim
