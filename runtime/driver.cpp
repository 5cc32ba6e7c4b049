#include "runtime/driver.h"

#include "base/driver_version.h"
#include "base/formatted.h"
#include "base/libc_dlsym.h"

namespace detshim {
namespace {

Driver load_driver() {
  void* library = dlopen(kDriverFile, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) throw DriverError(CUDA_ERROR_NOT_INITIALIZED, "the CUDA driver, libcuda.so.1, is not loaded");
  const auto get_version =
      reinterpret_cast<PFN_cuDriverGetVersion_v2020>(libc_dlsym()(library, "cuDriverGetVersion"));
  if (int version = 0; get_version && get_version(&version) == CUDA_SUCCESS && version < kOldestDriver)
    throw DriverError(CUDA_ERROR_NOT_SUPPORTED, driver_too_old(version, kOldestDriver));
  const auto resolve =
      reinterpret_cast<PFN_cuGetProcAddress_v11030>(libc_dlsym()(library, "cuGetProcAddress"));
  const auto find = [resolve](const char* name, int version) {
    void* function = nullptr;
    if (resolve) resolve(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM);
    if (!function) {
      throw DriverError(CUDA_ERROR_NOT_SUPPORTED,
                        formatted("the driver lacks {}; detshim needs one for CUDA {} or later", name,
                                  cuda_release(kOldestDriver)));
    }
    return function;
  };
  Driver functions;
#define DETSHIM_LOAD(name, version) \
  functions.name = reinterpret_cast<decltype(functions.name)>(find("cu" #name, version));
  DETSHIM_DRIVER_FUNCTIONS(DETSHIM_LOAD)
#undef DETSHIM_LOAD
  return functions;
}

}  // namespace

const Driver& driver() {
  static const Driver functions = load_driver();
  return functions;
}

void check(CUresult status, const char* action) {
  if (status == CUDA_SUCCESS) return;
  const char* name = nullptr;
  driver().GetErrorName(status, &name);
  throw DriverError(status, formatted("could not {} ({})", action, name ? name : "unknown error"));
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  check(driver().StreamGetCaptureInfo(stream, &capture, nullptr, nullptr, nullptr, nullptr, nullptr),
        "tell whether a stream is capturing");
  return capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUdevice current_device() {
  CUdevice device = 0;
  check(driver().CtxGetDevice(&device), "identify a context's GPU");
  return device;
}

const std::set<int>& visible_architectures() {
  static const auto* all = [] {
    int count = 0;
    check(driver().DeviceGetCount(&count), "count the GPUs");
    std::set<int> found;
    for (CUdevice device = 0; device < count; ++device) found.insert(architecture_of(device));
    return new std::set(found);
  }();
  return *all;
}

std::string driver_identity() {
  int version = 0;
  check(driver().DriverGetVersion(&version), "get the driver's version");
  return driver_identity(reinterpret_cast<const void*>(driver().LinkCreate), version);
}

int architecture_of(CUdevice device) {
  int major = 0;
  int minor = 0;
  check(driver().DeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device),
        "identify a GPU");
  check(driver().DeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device),
        "identify a GPU");
  return 10 * major + minor;
}

ContextScope::ContextScope(CUcontext context) {
  CUcontext current = nullptr;
  check(driver().CtxGetCurrent(&current), "get the current context");
  if (current == context) return;
  check(driver().CtxPushCurrent(context), "make a context current");
  pushed_ = true;
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_) driver_.CtxPopCurrent(&popped);
}

}  // namespace detshim
