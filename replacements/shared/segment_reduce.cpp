#include "replacements/shared/segment_reduce.h"

#include "replacements/primitives/scatter_add.h"

namespace detshim {

void segment_reduce(Queue& queue, const ReduceByKey& job) {
  (should_scatter_add(job) ? scatter_add : reduce_by_key)(queue, job);
}

Plan plan_segment_reduce(const ReduceByKey& job) {
  return {{{job.dtype, job.out, job.segments * job.width,
            StoredTerms{job.dtype, job.rows, job.width, 1, job.product ? nullptr : job.data, job.ids,
                        job.index}}},
          [job](Queue& queue) { segment_reduce(queue, job); }};
}

}  // namespace detshim
