// Carries a plan out on machine code. Each instruction that changes becomes a branch to code after the
// kernel's end, so that no other moves.
#pragma once

#include "rewrite/analysis/deferral.h"
#include "rewrite/sass/outline.h"

namespace detshim::sass {

struct Variant {
  bool tests_windows;
  bool is_metered = false;
  int most_registers = kZeroRegister;

  [[nodiscard]] bool has_detour_for(const ptx::Change& change) const {
    return tests_windows || !change.is_only_watched();
  }
};

// `plan` was made from `outline`. Throws Declined.
Patch patch_for(const KernelCubin& cubin, const Flow& flow, const Outline& outline, const ptx::Deferral& plan,
                Variant variant);

}  // namespace detshim::sass
