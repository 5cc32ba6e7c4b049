// Kernels that are deterministic themselves when they are launched in a certain way.
#include "replacements/replacements.h"
#include "runtime/queue.h"

namespace detshim {

void rerun(Queue& queue, const Arguments& arguments, const Rerun& form) {
  queue.relaunch(form.grid, arguments.changed_parameters(form.changes));
}

Plan rerun_once(const Arguments& arguments, Rerun form) {
  return {{}, [arguments, form = std::move(form)](Queue& queue) { rerun(queue, arguments, form); }};
}

// A histogram that counts in floats is exact, in any order, while each count is.
Plan whole_counts(const Arguments& arguments) {
  if (arguments.dtype("dtype") == DType::f32 && arguments.count("elements") > 1 << 24)
    throw Declined("it counts in float32, and a bin could pass 2^24");
  return rerun_once(arguments, {arguments.shape().grid});
}

// For a kernel whose blocks loop over the grid's first axis, and meet only along it.
Plan one_block_wide(const Arguments& arguments) {
  const Grid grid = arguments.shape().grid;
  return rerun_once(arguments, {{1, grid[1], grid[2]}});
}

}  // namespace detshim
