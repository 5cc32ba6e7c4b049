#include "replacements/shared/rerun.h"

#include "runtime/queue.h"

namespace detshim {

void rerun(Queue& queue, const Arguments& arguments, const Rerun& variant) {
  queue.relaunch(variant.grid, arguments.changed_parameters(variant.changes));
}

Plan rerun_once(const Arguments& arguments, Rerun variant) {
  return {{}, [arguments, variant = std::move(variant)](Queue& queue) { rerun(queue, arguments, variant); }};
}

Plan rerun_one_block_wide(const Arguments& arguments) {
  const Grid grid = arguments.shape().grid;
  return rerun_once(arguments, {{1, grid[1], grid[2]}});
}

}  // namespace detshim
