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
// Its values leave a patch too few of the 64 registers that a thread of such a block can have.
DETSHIM_TRIAL(trial_spilling, float, 48, atomicAdd)
// NOLINTEND(bugprone-macro-parentheses)
