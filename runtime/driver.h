// The CUDA driver functions that detshim itself calls. They are looked up at run time, at pinned ABI
// versions, from the driver that the program has already loaded.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <set>
#include <stdexcept>
#include <string>

namespace detshim {

// Rows of (name without its "cu", ABI version). Dropping the prefix keeps cuda.h's renaming macros away.
// clang-format off
#define DETSHIM_DRIVER_FUNCTIONS(X)             \
  X(CtxGetCurrent, 4000)                        \
  X(CtxGetDevice, 2000)                         \
  X(CtxGetId, 12000)                            \
  X(CtxPopCurrent, 4000)                        \
  X(CtxPushCurrent, 4000)                       \
  X(CtxSynchronize, 2000)                       \
  X(DeviceGetAttribute, 2000)                   \
  X(DeviceGetCount, 2000)                       \
  X(DeviceGetName, 2000)                        \
  X(DevicePrimaryCtxGetState, 7000)             \
  X(DriverGetVersion, 2020)                     \
  X(EventCreate, 2000)                          \
  X(EventQuery, 2000)                           \
  X(EventRecord, 2000)                          \
  X(FuncGetAttribute, 2020)                     \
  X(FuncGetModule, 11000)                       \
  X(FuncGetName, 12030)                         \
  X(FuncGetParamInfo, 12040)                    \
  X(FuncLoad, 12040)                            \
  X(FuncSetAttribute, 9000)                     \
  X(GetErrorName, 6000)                         \
  X(GraphAddKernelNode, 12000)                  \
  X(GraphChildGraphNodeGetGraph, 10000)         \
  X(GraphDestroyNode, 10000)                    \
  X(GraphExecKernelNodeSetParams, 12000)        \
  X(GraphGetNodes, 10000)                       \
  X(GraphHostNodeGetParams, 10000)              \
  X(GraphHostNodeSetParams, 10000)              \
  X(GraphKernelNodeGetParams, 12000)            \
  X(GraphKernelNodeSetParams, 12000)            \
  X(GraphMemcpyNodeGetParams, 10000)            \
  X(GraphMemcpyNodeSetParams, 10000)            \
  X(GraphMemsetNodeGetParams, 10000)            \
  X(GraphMemsetNodeSetParams, 10000)            \
  X(GraphNodeGetDependencies, 12030)            \
  X(GraphNodeGetDependentNodes, 12030)          \
  X(GraphNodeGetType, 10000)                    \
  X(GraphReleaseUserObject, 11030)              \
  X(GraphRetainUserObject, 11030)               \
  X(KernelGetFunction, 12000)                   \
  X(KernelGetName, 12030)                       \
  X(KernelGetParamInfo, 12040)                  \
  X(LaunchKernel, 4000)                         \
  X(LaunchKernelEx, 11060)                      \
  X(LinkAddData, 6050)                          \
  X(LinkComplete, 5050)                         \
  X(LinkCreate, 6050)                           \
  X(LinkDestroy, 5050)                          \
  X(MemAlloc, 3020)                             \
  X(MemFree, 3020)                              \
  X(MemGetInfo, 3020)                           \
  X(MemHostGetDevicePointer, 3020)              \
  X(MemHostRegister, 6050)                      \
  X(MemcpyAsync, 4000)                          \
  X(MemcpyDtoHAsync, 3020)                      \
  X(MemcpyHtoDAsync, 3020)                      \
  X(MemsetD8Async, 3020)                        \
  X(ModuleEnumerateFunctions, 12040)            \
  X(ModuleGetFunction, 2000)                    \
  X(ModuleGetFunctionCount, 12040)              \
  X(ModuleGetGlobal, 3020)                      \
  X(ModuleLoadData, 2000)                       \
  X(PointerGetAttribute, 4000)                  \
  X(PointerGetAttributes, 7000)                 \
  X(StreamCreate, 2000)                         \
  X(StreamDestroy, 4000)                        \
  X(StreamGetCaptureInfo, 12030)                \
  X(StreamGetCtx, 9020)                         \
  X(StreamGetId, 12000)                         \
  X(StreamSynchronize, 2000)                    \
  X(TensorMapEncodeTiled, 12000)                \
  X(ThreadExchangeStreamCaptureMode, 10010)     \
  X(UserObjectCreate, 11030)
// clang-format on

struct Driver {
#define DETSHIM_MEMBER(name, version) PFN_cu##name##_v##version name = nullptr;
  DETSHIM_DRIVER_FUNCTIONS(DETSHIM_MEMBER)
#undef DETSHIM_MEMBER
};

struct DriverError : std::runtime_error {
  DriverError(CUresult result, const std::string& message) : std::runtime_error(message), status(result) {}
  CUresult status;
};

// Throws DriverError if no driver is loaded or it is too old.
const Driver& driver();

// Throws DriverError unless `status` is success. `action` completes "could not ...".
void check(CUresult status, const char* action);

bool is_capturing(CUstream stream);

// The current context's.
CUdevice current_device();

// Such as 90 for sm_90.
int architecture_of(CUdevice device);

// Code is loaded or compiled for all the GPUs at once, and perhaps with no context current.
const std::set<int>& visible_architectures();

// As in base/driver_version.h.
std::string driver_identity();

// Makes a context current while it lives.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  const Driver& driver_ = driver();
  bool pushed_ = false;
};

// While it lives, this thread may allocate and query events without invalidating a graph capture, its own
// or another thread's.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver_.ThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { driver_.ThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  const Driver& driver_ = driver();
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace detshim
