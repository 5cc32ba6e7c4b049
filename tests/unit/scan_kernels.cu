// A kernel for each form of atomic. Each name starts with the verdict that it should get.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

using U64 = unsigned long long;

#define KERNEL(name, T, ...) \
  extern "C" __global__ void name(T* p, T v, [[maybe_unused]] int i) { __VA_ARGS__; }

// Where the instruction does not exist, the kernel falls back to a plain atomic with the same verdict.
#if __CUDA_ARCH__ >= 900
#define HOPPER(text, otherwise) asm volatile(text::"l"(p), "f"(v), "r"(i) : "memory")
#else
#define HOPPER(text, otherwise) otherwise
#endif

template <class T, class Update>
__device__ void update(T* p, const Update& change) {
  for (T old = *p, seen; (seen = atomicCAS(p, old, change(old))) != old;) old = seen;
}

__device__ __noinline__ void add_elsewhere(float* p, float v) { atomicAdd(p, v); }

__device__ __forceinline__ int* ints(float* p) { return reinterpret_cast<int*>(p); }

struct Large {
  char bytes[3000];
};

// clang-format off
KERNEL(nondeterministic_f32, float, atomicAdd(p, v))
KERNEL(nondeterministic_f64_used, double, p[1] = atomicAdd(p, v))
KERNEL(nondeterministic_f16, __half, atomicAdd(p + i, v))
KERNEL(nondeterministic_f16x2, __half2, atomicAdd(p, v))  // NOLINT(performance-unnecessary-value-param)
KERNEL(nondeterministic_bf16, __nv_bfloat16, atomicAdd(p + i, v))
KERNEL(nondeterministic_shared, float, __shared__ float s[8]; atomicAdd(s + i, v); __syncthreads(); *p = s[0])
KERNEL(nondeterministic_shared_f64, double, __shared__ double s[8]; atomicAdd(s + i, v); __syncthreads(); *p = s[0])
KERNEL(nondeterministic_called, float, add_elsewhere(p, v))
KERNEL(nondeterministic_loop_add, int, update(p, [v](int old) { return __float_as_int(__int_as_float(old) + v); }))
KERNEL(nondeterministic_loop_product, U64, update(p, [v](U64 old) { return __double_as_longlong(__longlong_as_double(old) * v); }))
KERNEL(nondeterministic_vector, float, HOPPER("red.global.add.v4.f32 [%0], {%1, %1, %1, %1};", atomicAdd(p, v)))
KERNEL(nondeterministic_bulk, float, HOPPER("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%2], 64;", atomicAdd(p, v)))
KERNEL(nondeterministic_tensor, float, HOPPER("cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%0, {%2}], [%2];", atomicAdd(p, v)))
KERNEL(suspect_lock, int, while (atomicCAS(p, 0, 1) != 0) {} p[1] += v; atomicExch(p, 0))
KERNEL(suspect_exchange_lock, float, while (atomicExch(ints(p), 1) != 0) {} *static_cast<volatile float*>(p + 1) = p[1] + v; atomicExch(ints(p), 0))
KERNEL(suspect_slots, float, p[8 + atomicAdd(ints(p) + threadIdx.x % 8, 1)] = v * threadIdx.x)
KERNEL(suspect_compaction, int, if (p[threadIdx.x + 9] > v) p[999 + atomicAdd(p, 1)] = threadIdx.x)
KERNEL(suspect_saved_rank, int, p[threadIdx.x + 9] = atomicAdd(p + p[threadIdx.x + 999], v))
KERNEL(suspect_slots_of_a_block, int, __shared__ int s; if (threadIdx.x == 0) s = atomicAdd(p, v); __syncthreads(); p[s + threadIdx.x] = blockIdx.x)
KERNEL(suspect_shared_counter, int, __shared__ int s[8]; s[i] = 0; __syncthreads(); p[atomicAdd(s + threadIdx.x % 8, v)] = threadIdx.x)
KERNEL(suspect_linked_list, int, p[threadIdx.x + 9] = atomicExch(p + v, threadIdx.x))
KERNEL(suspect_ScanTileStateIf, float, p[i] += v)
KERNEL(clean_ScanTileStateIi, float, p[i] += v)
KERNEL(clean_ScanTileStateIf_maximum, float, p[i] = fmaxf(p[i / blockIdx.x], v))
KERNEL(clean_work_queue, float, for (int t; (t = atomicAdd(ints(p), 1)) < i;) p[t + i] = p[t] * v)
KERNEL(clean_tile_queue, float, __shared__ int s; if (threadIdx.x == 0) s = atomicAdd(ints(p), 1); __syncthreads(); p[s * i + threadIdx.x] *= v)
KERNEL(clean_last_block, float, __shared__ bool s; if (threadIdx.x == 0) s = atomicAdd(ints(p), 1) == i; __syncthreads(); if (s) p[1] = p[2] + v)
KERNEL(clean_last_block_copies, int, __shared__ int s[99]; if (threadIdx.x == 0) s[0] = atomicAdd(p, 1); __syncthreads(); if (s[0] != v) return; __syncthreads(); s[i] = p[i]; __syncthreads(); p[i] = s[98 - i])
KERNEL(clean_plain, float, p[i] += v)
KERNEL(clean_integer, int, atomicAdd(p, v); p[9] = atomicMax(p + 1, v); atomicOr(p + 2, v))
KERNEL(clean_signed_64, long long, atomicMin(p, v))
KERNEL(clean_shared_64, U64, __shared__ U64 s[8]; atomicAdd(s + i, v); __syncthreads(); *p = s[0])
KERNEL(clean_loop_product, int, update(p, [v](int old) { return old * v; }))
KERNEL(clean_loop_max, int, update(p, [=](int old) { return __float_as_int(fmaxf(__int_as_float(old), 0.5F * v + i)); }))
KERNEL(clean_vector_max, float, HOPPER("red.global.max.noftz.v2.f16x2 [%0], {%2, %2};", *p = v))
KERNEL(clean_bulk_integer, float, HOPPER("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%2], 64;", *p = v))
// clang-format on
extern "C" __global__ void clean_parameters(unsigned char c, Large large, double* p) { *p = large.bytes[c]; }
