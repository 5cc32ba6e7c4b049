#include "runtime/device_context.h"

#include <algorithm>

#include "runtime/own_stream.h"
#include "runtime/zero.h"

namespace detshim {
namespace {

int attribute_of_gpu(CUdevice_attribute which) {
  int value = 0;
  check(driver().DeviceGetAttribute(&value, which, current_device()), "get a GPU's attribute");
  return value;
}

}  // namespace

DeviceContext::DeviceContext(std::size_t scratch_limit)
    : shared_limit_(
          std::max(attribute_of_gpu(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), 48 << 10)),
      multiprocessors_(attribute_of_gpu(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)),
      architecture_(architecture_of(current_device())),
      kernels_(architecture_, shared_limit_),
      scratch_(scratch_limit) {
  check(driver().CtxGetId(nullptr, &id_), "identify a context");
  // Some of the kernels can assert. After such a load the next launch waits for every stream, so it must not
  // be one of the program's, for which another stream may be waiting.
  ZeroParams nothing;
  void* parameter = &nothing;
  check(driver().LaunchKernel(kernel({"zero"}), 1, 1, 1, 1, 1, 1, 0, own_stream().get(), &parameter, nullptr),
        "load detshim's kernels");
}

}  // namespace detshim
