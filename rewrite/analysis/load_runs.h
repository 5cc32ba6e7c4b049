// Finds stretches of a kernel that only load and compute, and that give the same if they are run twice.
//
// A test and a branch after each load keep the compiler from overlapping loads. Such a stretch needs one
// branch at its end, to a second copy that looks for sums.
#pragma once

#include "rewrite/analysis/deferral.h"

namespace detshim::ptx {

struct LoadRun {
  Text text;               // with balanced braces, no declaration outside them, and no label that is used
  std::vector<int> loads;  // the lines among it that have a window; at least two
};

std::vector<LoadRun> load_runs_in(const Deferral& plan);

}  // namespace detshim::ptx
