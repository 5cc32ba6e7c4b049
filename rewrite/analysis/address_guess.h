// Guesses on the host where a kernel's threads add, well enough to tell rows from scattered values.
#pragma once

#include <span>

#include "rewrite/analysis/deferral.h"

namespace detshim::ptx {

// It follows the integer arithmetic up to the first add, ignores branches, and makes up what loads return. So
// it may only decide what is faster.
class AddressGuess {
 public:
  explicit AddressGuess(const Deferral& plan);

  // A number of threads, a warp's at most, such that each run of so many adds to one stretch of memory. 0 if
  // there is none that would keep a warp busy.
  [[nodiscard]] unsigned threads_in_stretch(std::span<const void* const> parameters,
                                            unsigned block_threads) const;

 private:
  enum class Op : std::uint8_t {
    sum,
    subtract,
    multiply,
    multiply_high,
    divide,
    remainder,
    left,
    right,
    field,
    both,
    either,
    load,
    parameter
  };
  struct Step {
    Op op;
    std::size_t result;
    std::array<std::size_t, 3> inputs;  // for a parameter: its number, an offset and a size
  };

  // Places among the values.
  enum : std::uint8_t { kZero, kThread, kBlock, kBlockThreads, kFirstName };

  std::size_t place_of(const Operand& operand);
  void follow(const Line& line, const std::vector<Variable>& parameters);
  [[nodiscard]] std::uint32_t address_of(std::vector<std::uint64_t>& values,
                                         std::span<const void* const> parameters) const;

  std::vector<std::uint64_t> start_;
  std::vector<Step> steps_;
  std::size_t address_ = kZero;
};

}  // namespace detshim::ptx
