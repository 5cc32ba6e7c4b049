// Chooses how each of XLA's scatters is made deterministic.
#pragma once

#include <cstdint>
#include <string>

namespace detshim {

// As XLA prints them.
struct ScatterText {
  std::string scatter;
  std::string updates;   // the instruction that is its third operand
  std::string combiner;  // the computation that joins an old value and an update
  long indices;
};

// What the rewriter takes. Where a type's is false, XLA writes its sum as a loop that the rewriter declines.
struct Rewriting {
  bool is_on;
  bool bfloat16 = false;
  bool complex;
};

enum class ScatterForm : std::uint8_t {
  as_flagged,  // also for any text that is not understood
  atomic,      // XLA's fast kernel, which the rewriter takes if its order can show
  sorted,      // by XLA, if its sorting pass is on, and otherwise atomic
  loop         // XLA's sort combines updates with each other first, so a difference, say, comes out wrong
};

// The answer decides bits, so it must not follow scratch or a clock.
ScatterForm form_for(const ScatterText& text, Rewriting rewriting);

}  // namespace detshim
