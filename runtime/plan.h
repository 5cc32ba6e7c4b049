// What stands in for one launch, be it an op's replacement or a rewritten kernel.
#pragma once

#include <functional>
#include <vector>

#include "runtime/footprint.h"

namespace detshim {

class Queue;

struct Plan {
  std::vector<Footprint> footprints;  // they do not overlap; none if it does not know what it writes
  // It may throw Declined, but only before it has put anything on the queue.
  std::function<void(Queue&)> enqueue = [](Queue&) {};
};

inline Plan nothing_to_do() { return {{Footprint{}}}; }

// One after the other.
inline Plan joined(std::vector<Plan> plans) {
  if (plans.size() == 1) return std::move(plans[0]);
  std::vector<Footprint> footprints;
  for (const Plan& plan : plans)
    footprints.insert(footprints.end(), plan.footprints.begin(), plan.footprints.end());
  return {std::move(footprints), [plans = std::move(plans)](Queue& queue) {
            for (const Plan& plan : plans) plan.enqueue(queue);
          }};
}

}  // namespace detshim
