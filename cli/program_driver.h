// The CUDA driver as any program sees it: by name, and so through the hooks if the library is preloaded.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <stdexcept>

#include "base/driver_version.h"
#include "base/formatted.h"

namespace detshim::cli {

class ProgramDriver {
 public:
  ProgramDriver() : library_(dlopen(kDriverFile, RTLD_LAZY)) {
    if (!library_) throw std::runtime_error(dlerror());
  }

  // The arguments' types have to be the function's.
  template <class... Args>
  CUresult try_call(const char* name, Args... args) const {
    const auto function = reinterpret_cast<CUresult (*)(Args...)>(dlsym(library_, name));
    return function ? function(args...) : CUDA_ERROR_NOT_FOUND;
  }

  template <class... Args>
  void call(const char* name, Args... args) const {
    const CUresult status = try_call(name, args...);
    if (status == CUDA_SUCCESS) return;
    const char* cause = nullptr;
    try_call("cuGetErrorName", status, &cause);
    throw std::runtime_error(formatted("{} failed with {}", name, cause ? cause : "an unknown error"));
  }

  [[nodiscard]] int version() const {
    int version = 0;
    call("cuDriverGetVersion", &version);
    return version;
  }
  [[nodiscard]] std::string identity() const {
    return driver_identity(dlsym(library_, "cuDeviceGetName"), version());
  }

  [[nodiscard]] std::string name_of(CUdevice device) const {
    std::array<char, 256> name{};
    call("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
    return name.data();
  }

  // Such as 90.
  [[nodiscard]] int architecture_of(CUdevice device) const {
    int major = 0;
    int minor = 0;
    call("cuDeviceGetAttribute", &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    call("cuDeviceGetAttribute", &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return 10 * major + minor;
  }

 private:
  void* library_;
};

}  // namespace detshim::cli
