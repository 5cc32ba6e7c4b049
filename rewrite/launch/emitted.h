// The code of a kernel whose updates are deferred: PTX from rewrite/ptx, or cubins from rewrite/sass.
#pragma once

#include <string>

namespace detshim::rewriter {

// Profilers and the graph hooks know a rewritten kernel by this, before its own name.
inline constexpr std::string_view kNamePrefix = "detshim_rewritten_";
inline constexpr std::string_view kSlicedPrefix = "detshim_sliced_";

// Marks the end of its directives in PTX.
inline constexpr std::string_view kMoreDirectives = "/* detshim */";

template <class Code>
struct Variants {
  Code plain{};
  Code grouped{};  // for grouping.cuh; empty if its threads do not allow that
};

// The kernel has one more parameter: see Extra.
struct Emitted {
  std::string name;
  Variants<std::string> tested{};
  // For a launch whose windows need no tests, which keep the compiler from overlapping loads. Empty if it has
  // none.
  Variants<std::string> untested{};
  // Under verification, its plain variant with tests, which also fills the Meter that it is given in place of
  // a Grouping.
  std::string metered{};
  unsigned vector_log2 = 0;
  int architecture = 0;  // of the original's PTX: 90 and 'a' for sm_90a
  char suffix = '0';
  bool blocks_wait = false;   // as in Deferral
  int patched_registers = 0;  // 0 for PTX
  // For slicing.cuh, with no tests of windows; empty if its threads cannot run twice.
  std::string sliced{};
};

}  // namespace detshim::rewriter
