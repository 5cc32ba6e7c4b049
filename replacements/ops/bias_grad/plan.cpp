#include "replacements/ops/bias_grad/op.h"

#include "kernel_db/arguments.h"
#include "replacements/primitives/reduce_by_key.h"
#include "replacements/primitives/row_reduce.h"
#include "runtime/plan.h"
#include "runtime/queue.h"

namespace detshim {

void bias_grad(Queue& queue, const BiasGrad& job) {
  if (job.batch == 0 || job.channels == 0) return;
  if (job.image == 1 && job.batch <= kShortBiasMaxRows) {
    queue.launch({"short_bias", name_of(job.dtype)}, ceil_div(job.channels, kWarp), kShortBiasWarps * kWarp,
                 ShortBiasParams{static_cast<int>(job.batch), job.channels, job.data, job.out});
  } else if (job.image == 1) {
    reduce_by_key(
        queue,
        {.dtype = job.dtype, .rows = job.batch, .width = job.channels, .data = job.data, .out = job.out});
  } else {
    row_reduce(queue, {.dtype = job.dtype,
                       .planes = job.batch,
                       .rows = job.channels,
                       .length = job.image,
                       .data = job.data,
                       .out = job.out});
  }
}

Plan plan_bias_grad(const Arguments& arguments) {
  const std::int64_t channels = arguments.count("channels");
  const std::int64_t image = arguments.has("image") ? arguments.count("image") : 1;
  if (channels == 0 || image == 0) return nothing_to_do();
  if (!arguments.has("batch") && arguments.count("elements") % (channels * image) != 0) {
    throw Declined("its element count is not a multiple of channels times image size");
  }
  const std::int64_t batch =
      arguments.has("batch") ? arguments.count("batch") : arguments.count("elements") / (channels * image);
  const BiasGrad job{arguments.dtype("dtype"), batch, channels, image, arguments.pointer("data"),
                     arguments.pointer("out")};
  return {{{job.dtype, job.out, channels, StoredTerms{job.dtype, batch, channels, image, job.data}}},
          [job](Queue& queue) { bias_grad(queue, job); }};
}

}  // namespace detshim
