// The kernels of the patcher's self-test. Each adds a row of `data`, from `skipped` on, to the row of `out`
// that its id names, unless that is negative.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define DETSHIM_TRIAL(name, T, width, add)                                                                  \
  extern "C" __global__ void __launch_bounds__(1024, 1)                                                     \
      name(const int* ids, const T* data, T* out, unsigned rows, unsigned skipped) {                        \
    for (unsigned row = blockIdx.x * blockDim.x + threadIdx.x; row < rows; row += gridDim.x * blockDim.x) { \
      const int id = ids[row];                                                                              \
      T values[width];                                                                                      \
      for (int i = 0; i < (width); ++i) values[i] = data[skipped + row * (width) + i];                      \
      for (int i = 0; i < (width) && id >= 0; ++i) add(out + id * (width) + i, values[i]);                  \
    }                                                                                                       \
  }

// One block has all the addends of a sum, so that it is rounded once.
template <class T>
__device__ __forceinline__ void add_in_shared(const int* ids, const T* data, T* out, unsigned rows) {
  constexpr unsigned kTile = 128;
  constexpr unsigned kTiles = 33;  // for the most sums that a workload has
  __shared__ T staged[kTile];
  for (unsigned first = blockIdx.x * kTile; first < kTiles * kTile; first += gridDim.x * kTile) {
    for (unsigned i = threadIdx.x; i < kTile; i += blockDim.x) staged[i] = 0;
    __syncthreads();
    for (unsigned row = threadIdx.x; row < rows; row += blockDim.x) {
      if (const unsigned i = ids[row] - first; i < kTile) atomicAdd(staged + i, data[row]);
    }
    __syncthreads();
    for (unsigned i = threadIdx.x; i < kTile; i += blockDim.x) {
      if (staged[i] != 0) atomicAdd(out + first + i, staged[i]);
    }
  }
}

#define DETSHIM_SHARED_TRIAL(name, T)                                                \
  extern "C" __global__ void __launch_bounds__(1024, 1)                              \
      name(const int* ids, const T* data, T* out, unsigned rows, unsigned skipped) { \
    add_in_shared(ids, data + skipped, out, rows);                                   \
  }

__device__ __forceinline__ void add_by_swap(double* address, double value) {
  auto* word = reinterpret_cast<unsigned long long*>(address);
  for (unsigned long long expected = *word;;) {
    const double sum = __longlong_as_double(static_cast<long long>(expected)) + value;
    const unsigned long long found = atomicCAS(word, expected, __double_as_longlong(sum));
    if (found == expected) return;
    expected = found;
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
DETSHIM_TRIAL(trial_half, __half, 1, atomicAdd)
DETSHIM_TRIAL(trial_half_pairs, __half2, 1, atomicAdd)
DETSHIM_TRIAL(trial_bfloat_pairs, __nv_bfloat162, 1, atomicAdd)
DETSHIM_TRIAL(trial_float, float, 3, atomicAdd)
DETSHIM_TRIAL(trial_double, double, 1, atomicAdd)
DETSHIM_TRIAL(trial_swap, double, 1, add_by_swap)
DETSHIM_SHARED_TRIAL(trial_shared_float, float)
DETSHIM_SHARED_TRIAL(trial_shared_double, double)
// Its values leave a patch too few of the 64 registers that a thread of such a block can have.
DETSHIM_TRIAL(trial_spilling, float, 48, atomicAdd)
// NOLINTEND(bugprone-macro-parentheses)
