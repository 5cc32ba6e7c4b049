// Contexts and modules coming and going.
#include "interpose/binding/define.h"
#include "interpose/launch/contexts.h"
#include "interpose/launch/images.h"
#include "interpose/launch/kernel.h"
#include "interpose/report/log.h"

namespace detshim {
namespace {

// Straight after creation the framework has not yet taken the memory, and nothing runs that a load could
// wait for.
CUresult prepare_new(CUresult status, const CUcontext* context) {
  if (status == CUDA_SUCCESS) best_effort([context] { prepare_context(*context); });
  return status;
}

}  // namespace

CUresult on_primary_context_retain(CUresult (*real)(CUcontext*, CUdevice), CUcontext* context,
                                   CUdevice device) {
  const CUresult status = prepare_new(real(context, device), context);
  if (status == CUDA_SUCCESS) best_effort([&] { mark_primary(*context, device); });
  return status;
}

CUresult on_context_create_v2(CUresult (*real)(CUcontext*, unsigned, CUdevice), CUcontext* context,
                              unsigned flags, CUdevice device) {
  return prepare_new(real(context, flags, device), context);
}

CUresult on_context_create_v3(CUresult (*real)(CUcontext*, void*, int, unsigned, CUdevice),
                              CUcontext* context, void* affinities, int count, unsigned flags,
                              CUdevice device) {
  return prepare_new(real(context, affinities, count, flags, device), context);
}

CUresult on_context_create_v4(CUresult (*real)(CUcontext*, void*, unsigned, CUdevice), CUcontext* context,
                              void* parameters, unsigned flags, CUdevice device) {
  return prepare_new(real(context, parameters, flags, device), context);
}

// Handles are dropped before the call, because another thread can be given the same address straight after
// it.

CUresult on_unload(CUresult (*real)(void*), void* module) {
  forget_handles();
  forget_image(module);
  return real(module);
}

CUresult on_context_destroy(CUresult (*real)(CUcontext), CUcontext context) {
  forget_handles();
  if (context) best_effort([context] { forget_context(context); });
  return real(context);
}

CUresult on_primary_context_release(CUresult (*real)(CUdevice), CUdevice device) {
  forget_handles();
  const CUresult status = real(device);
  if (status == CUDA_SUCCESS) best_effort([device] { forget_primary_context(device); });
  return status;
}

DETSHIM_LIFETIME_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim
