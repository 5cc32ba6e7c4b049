// Defers the float atomics of a kernel that has no PTX.
#pragma once

#include "gpu_code/ptx_module.h"
#include "rewrite/launch/emitted.h"
#include "rewrite/sass/detours.h"

namespace detshim::sass {

// It refers to `cubin`. All of this throws Declined and ScanError.
class Patcher {
 public:
  Patcher(Bytes cubin, std::string_view kernel, ptx::Scope scope);
  Patcher(const Patcher&) = delete;
  Patcher& operator=(const Patcher&) = delete;

  [[nodiscard]] const Generation& generation() const { return cubin_.generation; }
  // Of the kernel's outline.
  [[nodiscard]] const ptx::Deferral& plan() const { return plan_; }
  [[nodiscard]] rewriter::Emitted emit(bool is_verified, int most_registers = kZeroRegister) const;

 private:
  std::string name_;
  KernelCubin cubin_;
  Flow flow_;
  Outline outline_;
  ptx::Module module_;
  ptx::Deferral plan_;
};

}  // namespace detshim::sass
