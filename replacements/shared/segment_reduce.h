// A segment sum or product, on the primitive that suits its shape.
#pragma once

#include "replacements/primitives/reduce_by_key.h"
#include "runtime/plan.h"

namespace detshim {

void segment_reduce(Queue& queue, const ReduceByKey& job);
Plan plan_segment_reduce(const ReduceByKey& job);

}  // namespace detshim
