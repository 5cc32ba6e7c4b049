// Proves that a compare-and-swap loop only adds to a value, or only assigns part of it.
//
// Such a loop can be told that memory holds zero. What it then tries to store is its addend, in place and
// rounded by its own arithmetic.
#pragma once

#include <set>

#include "gpu_code/ptx_code.h"

namespace detshim::ptx {

struct UpdateLoop {
  std::optional<DType> adds;  // nothing for an assignment
  std::set<int> swaps;        // lines; an unrolled loop has several
  std::set<int> loads;        // of the first old value
};

// Nothing if the loop around this swap does anything else, or if the old value leaves it.
std::optional<UpdateLoop> update_loop_at(const Code& code, const Flags& used_names, int swap);

}  // namespace detshim::ptx
