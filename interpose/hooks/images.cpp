// Code being loaded, and the handles that lead back to it.
#include "interpose/launch/images.h"
#include "interpose/binding/define.h"
#include "interpose/launch/kernel.h"
#include "interpose/report/log.h"

namespace detshim {
namespace {

// A kernel whose image was missed counts as unexamined.
template <class Step>
CUresult after(CUresult status, const Step& step) {
  if (status == CUDA_SUCCESS) best_effort(step);
  return status;
}

// A handle comes round only after an unload, which no hook may have seen.
template <class Step>
CUresult after_load(CUresult status, void* const* handle, const Step& step) {
  return after(status, [&] {
    if (is_noted(*handle)) {
      forget_handles();
      forget_image(*handle);
    }
    step();
  });
}

void forget_if_reused(void* handle, const char* name) {
  const Kernel* kernel = kernels_by_handle.find(handle);
  if (kernel && kernel->symbol != name) forget_handles();
}

}  // namespace

CUresult on_load_file(CUresult (*real)(void**, const char*), void** module, const char* path) {
  return after_load(real(module, path), module, [&] { note_image_file(*module, path); });
}

CUresult on_load(CUresult (*real)(void**, const void*), void** module, const void* image) {
  return after_load(real(module, image), module, [&] { note_image(*module, image); });
}

CUresult on_load_with_options(CUresult (*real)(void**, const void*, unsigned, void*, void*), void** module,
                              const void* image, unsigned count, void* options, void* values) {
  return after_load(real(module, image, count, options, values), module, [&] { note_image(*module, image); });
}

using LoadLibrary = CUresult (*)(void**, const char*, void*, void*, unsigned, void*, void*, unsigned);

template <bool kFromFile>
CUresult on_load_library(LoadLibrary real, void** library, const char* source, void* jit_options,
                         void* jit_values, unsigned jit_count, void* options, void* values, unsigned count) {
  return after_load(real(library, source, jit_options, jit_values, jit_count, options, values, count),
                    library,
                    [&] { kFromFile ? note_image_file(*library, source) : note_image(*library, source); });
}

CUresult on_get_part(CUresult (*real)(void**, void*), void** part, void* whole) {
  return after(real(part, whole), [&] { note_part(*part, whole); });
}

CUresult on_get_kernel(CUresult (*real)(void**, void*, const char*), void** kernel, void* library,
                       const char* name) {
  return after(real(kernel, library, name), [&] {
    forget_if_reused(*kernel, name);
    note_part(*kernel, library);
  });
}

CUresult on_get_function(CUresult (*real)(CUfunction*, CUmodule, const char*), CUfunction* function,
                         CUmodule module, const char* name) {
  return after(real(function, module, name), [&] { forget_if_reused(*function, name); });
}

DETSHIM_IMAGE_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim
