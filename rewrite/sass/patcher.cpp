#include "rewrite/sass/patcher.h"

#include "base/declined.h"
#include "rewrite/analysis/planner.h"

namespace detshim::sass {

Patcher::Patcher(Bytes cubin, std::string_view kernel, ptx::Scope scope)
    : name_(std::string(rewriter::kNamePrefix).append(kernel)),
      cubin_(cubin, kernel),
      flow_(cubin_),
      outline_(flow_, cubin_),
      module_(outline_.text),
      plan_(ptx::plan_deferral(module_, Outline::kKernel, scope)) {
  if (plan_.code.lines.size() != outline_.steps.size()) throw Declined("its outline is malformed");
  if (plan_.blocks_wait)
    throw Declined("its blocks wait for each other, and fewer would fit with a patch's registers");
  for (const auto& [line, change] : plan_.changes) {
    if (change.is_update() && !change.global && !change.shared)
      throw Declined("it assigns, which a patch cannot put in order");
    if (!change.is_update() && change.global)
      throw Declined("it reads or overwrites its own sums, which a patch cannot follow");
  }
}

rewriter::Emitted Patcher::emit(bool is_verified, int most_registers) const {
  rewriter::Emitted emitted{
      .name = name_, .vector_log2 = vector_log2_of(plan_), .patched_registers = kZeroRegister};
  const auto cubin_for = [&](Variant variant) {
    variant.most_registers = std::min(most_registers, cubin_.most_registers);
    const Patch patch = patch_for(cubin_, flow_, outline_, plan_, variant);
    // Each variant must load with at least this many.
    emitted.patched_registers = std::min(emitted.patched_registers, patch.registers);
    return cubin_.with(patch, name_);
  };
  emitted.tested.plain = cubin_for({.tests_windows = true});
  if (!plan_.windows.empty()) emitted.untested.plain = cubin_for({.tests_windows = false});
  if (is_verified) emitted.metered = cubin_for({.tests_windows = true, .is_metered = true});
  return emitted;
}

}  // namespace detshim::sass
