#include "runtime/own_kernels.h"

#include <fmt/ranges.h>

#include <bit>
#include <map>

#include "base/architectures.h"
#include "base/driver_version.h"
#include "base/formatted.h"
#include "base/hash.h"
#include "runtime/driver.h"
#include "runtime/kernel_images.h"

namespace detshim {
namespace {

// The driver's own status says only that the image is invalid.
void throw_if_built_for_newer_driver(CUresult status) {
  constexpr int kToolkitMajor = CUDA_VERSION / 1000 * 1000;
  if (int version = 0; driver().DriverGetVersion(&version) == CUDA_SUCCESS && version < kToolkitMajor)
    throw DriverError(status, driver_too_old(version, kToolkitMajor));
}

// The driver keeps the names.
std::map<std::string_view, CUfunction> load_all(int architecture, int shared_limit) {
  const Driver& cu = driver();
  const char* const action = "load detshim's kernels";
  std::map<std::string_view, CUfunction> kernels;
  for (const auto& [file, image] : kernel_images()) {
    if (file.ends_with(".sm_90a.fatbin") && architecture != 90) continue;
    CUmodule module = nullptr;
    const CUresult status = cu.ModuleLoadData(&module, image.data());  // NOLINT(*-stringview-data-usage)
    if (status != CUDA_SUCCESS) throw_if_built_for_newer_driver(status);
    if (status == CUDA_ERROR_NO_BINARY_FOR_GPU) throw DriverError(status, no_code_for(architecture));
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

}  // namespace

OwnKernels::OwnKernels(int architecture, int shared_limit) {
  const auto kernels = load_all(architecture, shared_limit);
  slots_.resize(std::bit_ceil(2 * kernels.size()));
  for (const auto& [name, kernel] : kernels) {
    const std::uint64_t hash = Hash().add(name).value();
    Slot& slot = slots_[place_of(hash)];
    if (slot.kernel)
      throw DriverError(CUDA_ERROR_INVALID_IMAGE, formatted("the kernel {} has another's hash", name));
    slot = {hash, kernel};
  }
}

CUfunction OwnKernels::find(KernelName name) const {
  Hash hash;
  hash.add("detshim");
  for (const std::string_view part : name) hash.add("_").add(part);
  if (CUfunction kernel = slots_[place_of(hash.value())].kernel) return kernel;
  throw DriverError(CUDA_ERROR_NOT_FOUND,
                    formatted("there is no kernel detshim_{}", fmt::join(name.begin(), name.end(), "_")));
}

std::size_t OwnKernels::place_of(std::uint64_t hash) const {
  for (std::size_t i = hash >> 32;; ++i) {
    const std::size_t place = i & (slots_.size() - 1);
    if (!slots_[place].kernel || slots_[place].hash == hash) return place;
  }
}

}  // namespace detshim
