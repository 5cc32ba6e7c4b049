#include "interpose/launch/remedy.h"

#include "base/formatted.h"
#include "base/names.h"
#include "interpose/launch/preloading.h"
#include "replacements/replacements.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

constexpr char kMismatch[] = "its replacement gives another result, so the original's was kept";

// A replacement runs in plain stream order, so it can do without hints and the original's own grid shape. It
// cannot stand in for an attribute that signals something else.
void check_attributes(std::span<const CUlaunchAttribute> attributes) {
  // Newer than the oldest supported cuda.h: the preferred cluster size and carveout, a hint for NVLink, and
  // leave for larger clusters and more shared memory.
  constexpr std::array kLaterHints{11, 14, 16, 17, 18};
  for (const CUlaunchAttribute& attribute : attributes) {
    const int id = attribute.id;
    const bool is_hint =
        id <= CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN && id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT;
    if (!is_hint && std::ranges::count(kLaterHints, id) == 0) {
      throw Declined(formatted("it was launched with attribute {}, which a replacement cannot honour", id));
    }
  }
}

// Returns whether the plan's result was kept. `kernel` becomes the one whose plan that is.
bool plan_and_place(const Launch& launch, const Kernel*& kernel, const Route& route) {
  check_attributes(launch.attributes());
  const auto addresses = launch.addresses(kernel->offsets, kernel->sizes);
  const Launch whole{launch.handle, launch.config, const_cast<void**>(addresses.data()), nullptr};
  const auto bind_and_place = [&](Plan plan) {
    const auto own = std::move(plan.enqueue);
    const auto bound = [&](Queue& queue) {
      queue.stand_in_for(whole);
      own(queue);
    };
    plan.enqueue = std::cref(bound);
    return route.place(*kernel, plan);
  };
  if (!kernel->rewritten) {
    const Arguments arguments(kernel->match, kernel->sizes, addresses, launch.shape());
    std::optional<Plan> plan;
    try {
      plan = plan_replacement(arguments);
    } catch (const Declined&) {
      // Only here, where the arguments alone have decided: the two remedies round differently.
      const Kernel* by_code = kernel->match.signature->harmless ? nullptr : route.by_code();
      if (!by_code || !by_code->rewritten) throw;
      kernel = by_code;
    }
    if (plan) return bind_and_place(std::move(*plan));
  }
  const rewriter::Request request{whole,          kernel->is_function, addresses,
                                  kernel->number, code_cache(),        before_load};
  return bind_and_place(kernel->rewritten->plan(request));
}

}  // namespace

bool apply_remedy(const Launch& launch, const Kernel& judged, const Route& route) {
  const Kernel* kernel = &judged;
  const auto leave = [&](Outcome outcome, std::string_view reason) {
    kernel->count_as(outcome, reason, route.is_graph_node);
    return false;
  };
  // The driver rejects an empty grid, and the program may count on that.
  if (launch.grid_blocks() == 0) return leave(Outcome::clean, "its grid is empty");
  if (kernel->trial && kernel->trial->has_failed) return leave(Outcome::mismatch, kMismatch);
  try {
    if (plan_and_place(launch, kernel, route)) {
      (route.is_graph_node ? kernel->node_counter : kernel->counter)->add();
    } else {
      kernel->count_as(Outcome::mismatch, kMismatch);
    }
    return true;
  } catch (const Declined& declined) {
    const bool is_harmless = !kernel->rewritten && kernel->match.signature->harmless;
    return leave(is_harmless ? Outcome::vouched : Outcome::not_fixed, declined.what());
  } catch (const DriverError& error) {
    // Many programs never look at a launch's status.
    tally(Outcome::not_fixed, family_of(kernel->symbol),
          formatted("its launch failed, leaving no result: {}", error.what()))
        .add();
    throw;
  }
}

}  // namespace detshim
