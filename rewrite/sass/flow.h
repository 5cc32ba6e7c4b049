// The flow of control and of values in a kernel's machine code.
#pragma once

#include "rewrite/sass/decoder.h"
#include "rewrite/sass/kernel_cubin.h"

namespace detshim::sass {

// An instruction that can run. One in a subroutine has a step for each chain of calls that leads to it.
struct Step {
  struct Named {
    int in_register;
    int name;
  };

  [[nodiscard]] int name_read(int in_register) const;
  [[nodiscard]] int name_written(int in_register) const;

  int index;
  bool is_in_subroutine;
  Decoded instruction;
  std::optional<int> next{};  // steps
  std::vector<int> jumps{};
  std::vector<Named> reads{};
  std::vector<Named> writes{};
};

// A register holds many values in turn. Writes get one name only if a read can see either, and so do the
// halves of a double.
struct Flow {
  // Throws Declined.
  explicit Flow(const KernelCubin& cubin);

  std::vector<Step> steps;  // the first is the entry
  int names = 0;
};

}  // namespace detshim::sass
