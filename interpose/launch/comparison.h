// Two ways to run a plan and the original from the same memory. Each leaves the plan's result unless the two
// differ, and needs the GPU alone. If one throws Declined, memory is as it was.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/plan.h"
#include "runtime/queue.h"

namespace detshim {

struct Comparison {
  std::optional<std::string> difference{};  // beyond rounding
  bool has_changed = false;  // for a redirect's trial, where a launch that changes nothing shows nothing
  std::string doubt{};       // why a difference that it has seen need not be a fault
};

// For a plan with footprints. The copies are kept on the host, because the framework may hold all the GPU's
// memory.
Comparison compare_outputs(const Plan& plan, Queue& queue, const std::function<CUresult()>& original);

// For a plan with a survey. It compares all the program's GPU memory, and puts it back between runs.
Comparison compare_memory(const Plan& plan, Queue& queue, const std::function<CUresult()>& original);

}  // namespace detshim
