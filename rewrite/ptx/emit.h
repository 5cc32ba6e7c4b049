// Writes the PTX of a kernel whose updates are deferred.
#pragma once

#include <string>
#include <vector>

#include "rewrite/analysis/deferral.h"

namespace detshim::rewriter {

// Profilers and the graph hooks know a rewritten kernel by this, before its own name.
inline constexpr std::string_view kNamePrefix = "detshim_rewritten_";

// Marks the end of its directives.
inline constexpr std::string_view kMoreDirectives = "/* detshim */";

template <class Code>
struct Variants {
  Code plain{};
  Code grouped{};  // for grouping.cuh; empty if its threads do not allow that
};

// The kernel has one more parameter: see Extra.
struct Emitted {
  std::string name;
  Variants<std::string> tested;
  // For a launch whose windows need no tests, which keep the compiler from overlapping loads. Empty if it has
  // none.
  Variants<std::string> untested;
  unsigned vector_log2;
  int architecture;  // of the original's PTX: 90 and 'a' for sm_90a
  char suffix;
  bool blocks_wait;  // as in Deferral
};

Emitted emit(const ptx::Module& module, const ptx::Deferral& plan);

// Its plain variant with tests, which also fills the Meter that it is given in place of a Grouping.
std::string emit_metered(const ptx::Module& module, const ptx::Deferral& plan);

}  // namespace detshim::rewriter
