// Tells what a compare-and-swap is for, in PTX and machine code alike. The scanner asks whether float
// arithmetic may lie in its loop, and suspects what is unclear. The rewriter asks for proof of what it does.
#pragma once

#include <set>

#include "gpu_code/dataflow.h"
#include "gpu_code/finding.h"

namespace detshim {

// How far before a compare-and-swap its expected value is looked for.
inline constexpr std::size_t kCasWindow = 128;

// `code` ends in the compare-and-swap, and is read in order, so it may use a register for many values.
Finding judge_cas(std::span<const Instruction> code);

// Whether float arithmetic lies between any old value and any new one, however the loops are laid out.
bool has_arithmetic_around_cas(const Dataflow& code);

// A loop that only adds to a value, or only assigns part of it. It can be told that memory holds zero: what
// it then tries to store is its addend, in place and rounded by its own arithmetic.
struct UpdateLoop {
  std::optional<DType> adds;  // nothing for an assignment
  std::set<int> swaps;        // instructions; an unrolled loop has several
  std::set<int> loads;        // of the first old value
};

// Nothing if the loop around this instruction does anything else, or if the old value leaves it.
std::optional<UpdateLoop> update_loop_at(const Dataflow& code, const Flags& used_names, int cas);

}  // namespace detshim
