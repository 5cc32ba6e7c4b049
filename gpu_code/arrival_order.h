// Finds results that follow the order in which threads arrive, though no float is added with an atomic. These
// are guesses from the flow of values, made so that work queues and semaphores pass.
#pragma once

#include <string_view>

#include "gpu_code/dataflow.h"
#include "gpu_code/finding.h"

namespace detshim {

// Whether its result is a ticket: a value that tells when the thread came.
inline bool draws_ticket(const Instruction& step) {
  return !step.writes.empty() &&
         (step.access == Instruction::Access::count || step.access == Instruction::Access::exchange);
}

// `code` is a whole function. It is read in order, so it may use a register for many values.
Finding judge_tickets(std::span<const Instruction> code);

// Whether a kernel of this name has CUB's state for a look-back, over anything but integers.
bool may_look_back_over_floats(std::string_view symbol);

}  // namespace detshim
