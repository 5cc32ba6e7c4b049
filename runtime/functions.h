// What the driver says about a kernel's handle, which is a CUfunction or a CUkernel.
#pragma once

#include <cuda.h>

#include <string_view>
#include <vector>

namespace detshim {

// Empty if the driver knows no handle of that kind.
std::string_view symbol_of(CUfunction handle, bool is_function = true);

struct KernelSymbol {
  std::string_view symbol;
  bool is_function = false;
};
KernelSymbol name_of(CUfunction handle);

struct ParameterLayout {
  std::vector<std::size_t> offsets;
  std::vector<std::size_t> sizes;
};
ParameterLayout layout_of(CUfunction handle, bool is_function);

// In the current context. Throws DriverError.
CUfunction function_of(CUfunction handle, bool is_function);

// From CUDA 12 on, a node may name a CUkernel in place of a function.
inline CUfunction kernel_of(const CUDA_KERNEL_NODE_PARAMS_v2& node) {
  return node.func ? node.func : reinterpret_cast<CUfunction>(node.kern);
}

}  // namespace detshim
