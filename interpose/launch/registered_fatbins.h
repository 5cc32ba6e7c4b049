// The wrappers that nvcc registers with the CUDA runtime in place of fatbins.
#pragma once

#include <vector>

#include "gpu_code/bytes.h"
#include "interpose/loader/modules.h"

namespace detshim {

// The image itself, unless it is a wrapper.
const char* unwrapped(const void* image);

// CUDA 11's runtime loads modules by a private route, but their wrappers are among their library's variables.
std::vector<Bytes> fatbins_registered_by(const Module& module);

}  // namespace detshim
