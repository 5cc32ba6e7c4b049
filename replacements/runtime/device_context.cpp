#include "replacements/runtime/device_context.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "kernel_db/driver_version.h"
#include "replacements/runtime/kernel_images.h"

namespace detshim {
namespace {

// The driver's own status says only that the image is invalid.
void throw_if_built_for_newer_driver(CUresult status) {
  constexpr int kToolkitMajor = CUDA_VERSION / 1000 * 1000;
  if (int version = 0; driver().DriverGetVersion(&version) == CUDA_SUCCESS && version < kToolkitMajor)
    throw DriverError(status, driver_too_old(version, kToolkitMajor));
}

int attribute_of_gpu(CUdevice_attribute which) {
  CUdevice device = 0;
  int value = 0;
  check(driver().CtxGetDevice(&device), "identify a context's GPU");
  check(driver().DeviceGetAttribute(&value, which, device), "get a GPU's attribute");
  return value;
}

}  // namespace

DeviceContext::DeviceContext(std::size_t scratch_limit)
    : shared_limit_(
          std::max(attribute_of_gpu(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), 48 << 10)),
      multiprocessors_(attribute_of_gpu(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)),
      kernels_(load_kernels(shared_limit_)),
      scratch_(scratch_limit) {
  check(driver().CtxGetId(nullptr, &id_), "identify a context");
}

const rewriter::Pool& DeviceContext::pool() {
  const std::scoped_lock lock(pool_mutex_);
  return pool_ ? *pool_ : pool_.emplace(scratch_);
}

DeviceContext::Kernels DeviceContext::load_kernels(int shared_limit) {
  const Driver& cu = driver();
  const char* const action = "load detshim's kernels";
  Kernels kernels;
  for (const auto& [file, image] : kernel_images()) {
    CUmodule module = nullptr;
    const CUresult status = cu.ModuleLoadData(&module, image.data());  // NOLINT(*-stringview-data-usage)
    if (status != CUDA_SUCCESS) throw_if_built_for_newer_driver(status);
    check(status, action);
    unsigned count = 0;
    check(cu.ModuleGetFunctionCount(&count, module), action);
    std::vector<CUfunction> functions(count);
    check(cu.ModuleEnumerateFunctions(functions.data(), count, module), action);
    for (CUfunction function : functions) {
      const char* name = nullptr;
      check(cu.FuncLoad(function), action);
      check(cu.FuncGetName(&name, function), action);
      if (std::string_view(name).ends_with("_shared"))
        check(cu.FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_limit),
              action);
      kernels.emplace(name, function);
    }
  }
  return kernels;
}

CUfunction DeviceContext::kernel(std::string_view name) const {
  const auto found = kernels_.find(name);
  if (found == kernels_.end())
    throw DriverError(CUDA_ERROR_NOT_FOUND, fmt::format("there is no kernel {}", name));
  return found->second;
}

}  // namespace detshim
