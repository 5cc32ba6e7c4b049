#include <cub/block/block_reduce.cuh>

#include "interpose/snapshot/page_hashes.h"

namespace detshim::pages {
namespace {

// SplitMix64's finaliser.
__device__ __forceinline__ std::uint64_t mixed(std::uint64_t word, std::uint64_t place) {
  std::uint64_t x = word + (place + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return word == 0 ? 0 : x ^ x >> 31;
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kThreads) detshim_page_hashes(const __grid_constant__ Params p) {
  using Reduce = cub::BlockReduce<std::uint64_t, kThreads>;
  __shared__ Reduce::TempStorage storage;
  unsigned low = 0;
  for (unsigned high = p.span_count; high - low > 1;) {
    const unsigned middle = (low + high) / 2;
    (p.spans[middle].first_page <= blockIdx.x ? low : high) = middle;
  }
  const Span span = p.spans[low];
  const std::uint64_t offset = (blockIdx.x - span.first_page) * kBytes;
  const unsigned char* page = span.start + offset;
  const std::uint64_t bytes = span.bytes - offset < kBytes ? span.bytes - offset : kBytes;
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(page) % sizeof(ulonglong2) == 0;
  const std::uint64_t pairs = is_aligned ? bytes / sizeof(ulonglong2) : 0;
  std::uint64_t hash = 0;
#pragma unroll 4
  for (std::uint64_t i = threadIdx.x; i < pairs; i += kThreads) {
    const ulonglong2 pair = reinterpret_cast<const ulonglong2*>(page)[i];
    hash += mixed(pair.x, 2 * i) + mixed(pair.y, 2 * i + 1);
  }
  for (std::uint64_t i = pairs * sizeof(ulonglong2) + threadIdx.x; i < bytes; i += kThreads)
    hash += mixed(page[i], i);
  hash = Reduce(storage).Sum(hash);
  if (threadIdx.x == 0) p.hashes[blockIdx.x] = hash;
}

}  // namespace detshim::pages
