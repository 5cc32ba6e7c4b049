// Which of XLA's scatters are better left to the rewriter than to XLA's own determinism passes.
#pragma once

#include <string>

namespace detshim {

// As XLA prints them.
struct ScatterText {
  std::string scatter;
  std::string updates;   // the instruction that is its third operand
  std::string combiner;  // the computation that joins an old value and an update
};

// Where these are false, XLA writes such a sum as a loop that the rewriter declines.
struct PlainSums {
  bool bfloat16;
  bool complex;
};

// False for any text that is not understood. The answer decides bits, so it must not follow scratch or a
// clock.
bool suits_rewriter(const ScatterText& text, PlainSums plain);

}  // namespace detshim
