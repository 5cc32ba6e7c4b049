#include <cstddef>

#include "runtime/zero.h"

extern "C" __global__ void detshim_zero(detshim::ZeroParams params) {
  const std::size_t step = std::size_t{gridDim.x} * blockDim.x;
  const std::size_t first = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const bool is_aligned = reinterpret_cast<std::size_t>(params.memory) % sizeof(uint4) == 0;
  const std::size_t vectors = is_aligned ? params.bytes / sizeof(uint4) : 0;
  for (std::size_t i = first; i < vectors; i += step) static_cast<uint4*>(params.memory)[i] = {};
  for (std::size_t i = vectors * sizeof(uint4) + first; i < params.bytes; i += step)
    static_cast<char*>(params.memory)[i] = 0;
}

extern "C" __global__ void detshim_marker(detshim::Marker) {}
