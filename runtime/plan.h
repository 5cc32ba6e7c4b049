// What stands in for one launch, be it an op's replacement or a rewritten kernel.
#pragma once

#include <functional>
#include <vector>

#include "runtime/footprint.h"
#include "runtime/meter.h"

namespace detshim {

class Queue;

// For verifying a plan that learns only as it runs what it writes.
struct Survey {
  std::vector<std::uint64_t> written;                            // a pointer to each array that it may write
  std::vector<std::pair<std::uint64_t, std::size_t>> variables;  // those of them that are its module's
  unsigned step;                                                 // for the meter
  // The type of the sums that it computes on with. Nothing bounds the rounding of what follows from them.
  std::optional<DType> reused;
  bool assigns;  // in a race, so the original has no one result
  std::function<void(Queue&, const Meter&)> enqueue_metered;
};

struct Plan {
  std::vector<Footprint> footprints;  // they do not overlap; none if it does not know what it writes
  // It may throw Declined, but only before it has put anything on the queue.
  std::function<void(Queue&)> enqueue = [](Queue&) {};
  // In place of footprints. Throws Declined with why it cannot be verified.
  std::function<Survey(Queue&)> survey{};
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
