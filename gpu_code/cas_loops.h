// Tells what a compare-and-swap is for, in PTX and machine code alike.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gpu_code/finding.h"

namespace detshim {

// As much of an instruction as it takes to follow values through registers.
struct Instruction {
  enum class Kind : std::uint8_t { other, load, swap, float_arithmetic, ordering_test, call };

  Kind kind = Kind::other;
  bool predicated = false;
  std::vector<int> writes{};
  std::vector<int> reads{};  // for a swap: the expected value, then the new one; -1 for a constant
};

// How far before a swap its expected value is looked for.
inline constexpr std::size_t kSwapWindow = 128;

// `code` ends in the swap.
Finding classify_swap(std::span<const Instruction> code);

// Whether float arithmetic lies between any swap's old value and any swap's new one, wherever it stands in
// `function`. It is for PTX, which seldom uses a register twice and may lay a loop out in any order.
bool has_arithmetic_around_swap(std::span<const Instruction> function);

}  // namespace detshim
