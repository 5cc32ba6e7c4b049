// What kind of memory an address is in.
#pragma once

#include <cuda.h>

namespace detshim {

bool is_on_gpu(CUdeviceptr address);

// Host memory that the program has mapped.
void note_host_range(CUdeviceptr start, std::size_t bytes);

// Whether a kernel could reach the host's memory, or managed memory, at this address.
bool is_shared_with_host(CUdeviceptr address);

}  // namespace detshim
