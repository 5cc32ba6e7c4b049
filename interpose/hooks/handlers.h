// The handlers that hook_table.h names. Each takes the real function first; a hook's type is the rest.
#pragma once

#include <cuda.h>
#include <vector_types.h>

#include <cstdint>

#include "base/dtype.h"
#include "interpose/graphs/copies.h"
#include "interpose/graphs/lists.h"
#include "interpose/hooks/graphs.h"
#include "interpose/hooks/progress.h"
#include "interpose/inspect/memory.h"
#include "interpose/launch/dispatch.h"
#include "interpose/steer/cudnn/handlers.h"
#include "interpose/steer/handlers.h"

namespace detshim {

// proc_address.cpp
CUresult on_get_proc_address(CUresult (*real)(const char*, void**, int, cuuint64_t), const char* name,
                             void** function, int version, cuuint64_t flags);
CUresult on_get_proc_address_v2(CUresult (*real)(const char*, void**, int, cuuint64_t, void*),
                                const char* name, void** function, int version, cuuint64_t flags,
                                void* status);

// launch_hooks.cpp
enum class NullStream : std::uint8_t { legacy, per_thread };
using LaunchFunction = CUresult (*)(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                    unsigned, CUstream, void**, void**);
using LaunchExFunction = CUresult (*)(const CUlaunchConfig*, CUfunction, void**, void**);
using LaunchCooperativeFunction = CUresult (*)(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned,
                                               unsigned, unsigned, CUstream, void**);
template <NullStream kNull>
CUresult on_launch(LaunchFunction real, CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   CUstream stream, void** parameters, void** extra);
template <NullStream kNull>
CUresult on_launch_ex(LaunchExFunction real, const CUlaunchConfig* config, CUfunction kernel,
                      void** parameters, void** extra);
template <NullStream kNull>
CUresult on_launch_cooperative(LaunchCooperativeFunction real, CUfunction kernel, unsigned grid_x,
                               unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                               unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters);
int on_runtime_launch(int (*real)(const void*, dim3, dim3, void**, std::size_t, CUstream), const void* kernel,
                      dim3 grid, dim3 block, void** parameters, std::size_t shared_bytes, CUstream stream);

// lifetime_hooks.cpp
CUresult on_primary_context_retain(CUresult (*real)(CUcontext*, CUdevice), CUcontext* context,
                                   CUdevice device);
CUresult on_primary_context_release(CUresult (*real)(CUdevice), CUdevice device);
CUresult on_context_create_v2(CUresult (*real)(CUcontext*, unsigned, CUdevice), CUcontext* context,
                              unsigned flags, CUdevice device);
CUresult on_context_create_v3(CUresult (*real)(CUcontext*, void*, int, unsigned, CUdevice),
                              CUcontext* context, void* affinities, int count, unsigned flags,
                              CUdevice device);
CUresult on_context_create_v4(CUresult (*real)(CUcontext*, void*, unsigned, CUdevice), CUcontext* context,
                              void* parameters, unsigned flags, CUdevice device);
CUresult on_context_destroy(CUresult (*real)(CUcontext), CUcontext context);
CUresult on_unload(CUresult (*real)(void*), void* module);

// image_hooks.cpp
using LoadLibrary = CUresult (*)(void**, const char*, void*, void*, unsigned, void*, void*, unsigned);
CUresult on_load_file(CUresult (*real)(void**, const char*), void** module, const char* path);
CUresult on_load(CUresult (*real)(void**, const void*), void** module, const void* image);
CUresult on_load_with_options(CUresult (*real)(void**, const void*, unsigned, void*, void*), void** module,
                              const void* image, unsigned count, void* options, void* values);
template <bool kFromFile>
CUresult on_load_library(LoadLibrary real, void** library, const char* source, void* jit_options,
                         void* jit_values, unsigned jit_count, void* options, void* values, unsigned count);
CUresult on_get_part(CUresult (*real)(void**, void*), void** part, void* whole);
CUresult on_get_function(CUresult (*real)(CUfunction*, CUmodule, const char*), CUfunction* function,
                         CUmodule module, const char* name);
CUresult on_get_kernel(CUresult (*real)(void**, void*, const char*), void** kernel, void* library,
                       const char* name);

// bias_tuner.cpp
using BiasReduction = void (*)(void*, void*, const void*, int, int);
void on_bias_row_reduction(BiasReduction real, void* op_context, void* out, const void* in, int rows,
                           int columns);
template <DType kType>
void on_bias_column_reduction(BiasReduction real, void* op_context, void* out, const void* in, int rows,
                              int columns);

}  // namespace detshim
