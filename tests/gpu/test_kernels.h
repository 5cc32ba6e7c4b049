// Kernels for the GPU tests. They are test aids: only tests/frameworks shows that TensorFlow is covered.
#pragma once

#include <cuda_runtime.h>

#include "base/dtype.h"

namespace detshim::test {

// Both take (long rows, long width, long segments, const long* ids, const T* data, T* out).
const void* atomic_segment_sum(DType dtype);  // under a name that no signature has: the control
const void* signed_segment_sum();             // float, under the name and layout of TensorFlow's kernel

// (int elements, const float* data, float* out, int channels, int image), under the name of the bias kernel
// that TensorFlow has but never launches.
const void* signed_naive_bias_grad();

// (volatile int* flag): spins until the flag is set, or for five seconds, and then sets it to 2 or 3.
const void* spin_kernel();

}  // namespace detshim::test
