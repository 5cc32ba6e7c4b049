// detshim's state in each CUDA context, and running work on a program's stream.
#pragma once

#include <cuda.h>

#include <functional>

#include "runtime/queue.h"

namespace detshim {

// Loads the replacements and reserves scratch, unless that is done or under way. A failure is kept for the
// first launch that needs them. Null means the current context, if there is one.
void prepare_context(CUcontext context);

// Such as 90, for a context or the current one.
int architecture_in(CUcontext context);

// Whether the process has made contexts on GPUs of two architectures.
bool has_mixed_gpus();

// Of the current context, or else of any. It starts no driver.
std::string gpu_model();

// Drop the state of a context that is about to be destroyed, or of a device's primary one if it has been.
void forget_context(CUcontext context);
void forget_primary_context(CUdevice device);

// Calls `work` while `context` is current; null means the current one. Throws Declined if the replacements
// are not available there.
void in_context(CUcontext context, const std::function<void(DeviceContext&)>& work);

// The same with a queue on `stream`, in the stream's own context.
void enqueue(CUstream stream, const std::function<void(Queue&)>& work);

// A lack of scratch slows a replacement down.
void count_if_slowed(const Queue& queue);

// Both, for the replacement of a library's call.
void enqueue_replacement(CUstream stream, const std::function<void(Queue&)>& work);

// Notes which device `context` is the primary one of.
void mark_primary(CUcontext context, CUdevice device);

}  // namespace detshim
