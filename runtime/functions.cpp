#include "runtime/functions.h"

#include "runtime/driver.h"

namespace detshim {

std::string_view symbol_of(CUfunction handle, bool is_function) {
  if (!handle) return {};
  const char* symbol = nullptr;
  const CUresult status = is_function ? driver().FuncGetName(&symbol, handle)
                                      : driver().KernelGetName(&symbol, reinterpret_cast<CUkernel>(handle));
  return status == CUDA_SUCCESS ? symbol : "";
}

KernelSymbol name_of(CUfunction handle) {
  if (const std::string_view symbol = symbol_of(handle, true); !symbol.empty()) return {symbol, true};
  return {symbol_of(handle, false), false};
}

ParameterLayout layout_of(CUfunction handle, bool is_function) {
  for (ParameterLayout layout;;) {
    const std::size_t index = layout.sizes.size();
    std::size_t offset = 0;
    std::size_t size = 0;
    const CUresult status =
        is_function ? driver().FuncGetParamInfo(handle, index, &offset, &size)
                    : driver().KernelGetParamInfo(reinterpret_cast<CUkernel>(handle), index, &offset, &size);
    if (status != CUDA_SUCCESS) return layout;
    layout.offsets.push_back(offset);
    layout.sizes.push_back(size);
  }
}

CUfunction function_of(CUfunction handle, bool is_function) {
  if (!is_function)
    check(driver().KernelGetFunction(&handle, reinterpret_cast<CUkernel>(handle)), "load a kernel");
  return handle;
}

}  // namespace detshim
