// Kernels that no signature knows, for the rewriter's tests and benchmark. Unless it says otherwise, each
// adds data[row][column] to out[ids[row]][column], in its own way.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

using f16 = __half;
using bf16 = __nv_bfloat16;
using f32 = float;
using f64 = double;

// They all take the same arguments.
// NOLINTBEGIN(misc-unused-parameters, bugprone-sizeof-expression)
#define DETSHIM_KERNEL(name, T) \
  extern "C" __global__ void name(const int* ids, const T* data, T* out, int rows, int width, int segments)

// Calls add(output, input) for each group of `length` values.
template <class Add>
__device__ __forceinline__ void for_each(const int* ids, int rows, int width, int length, const Add& add) {
  const unsigned groups = width / length;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < rows * groups; i += gridDim.x * blockDim.x)
    add((ids[i / groups] * groups + i % groups) * length, i * length);
}
#define DETSHIM_EACH(length, ...) \
  for_each(ids, rows, width, length, [&](unsigned to, unsigned from) { __VA_ARGS__; })

template <class Visit>
__device__ __forceinline__ void in_block(int count, const Visit& visit) {
  __syncthreads();
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) visit(i);
  __syncthreads();
}

#define DETSHIM_PLAIN(name, T, Group)                                                                 \
  DETSHIM_KERNEL(name##_##T, T) {                                                                     \
    DETSHIM_EACH(sizeof(Group) / sizeof(T), atomicAdd(reinterpret_cast<Group*>(out + to),             \
                                                      *reinterpret_cast<const Group*>(data + from))); \
  }
DETSHIM_PLAIN(plain, f16, f16)
DETSHIM_PLAIN(plain, bf16, bf16)
DETSHIM_PLAIN(plain, f32, f32)
DETSHIM_PLAIN(plain, f64, f64)
DETSHIM_PLAIN(pairs, f16, __half2)
DETSHIM_PLAIN(pairs, bf16, __nv_bfloat162)
#if __CUDA_ARCH__ >= 900
DETSHIM_PLAIN(pairs, f32, float2)
DETSHIM_PLAIN(vectors, f32, float4)

DETSHIM_KERNEL(vectors_f16, f16) {
  DETSHIM_EACH(
      8, const uint4 v = *reinterpret_cast<const uint4*>(data + from); asm volatile(
          "red.global.add.noftz.v4.f16x2 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(out + to)),
          "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)));
}
#endif

template <class Bits, class Update>
__device__ __forceinline__ void swap_in(void* address, const Update& update) {
  auto* word = static_cast<Bits*>(address);
  for (Bits expected = *word;;) {
    const Bits found = atomicCAS(word, expected, update(expected));
    if (found == expected) return;
    expected = found;
  }
}

template <class Update>
__device__ __forceinline__ void swap_float(float* address, const Update& update) {
  swap_in<unsigned>(address, [&](unsigned old) { return __float_as_uint(update(__uint_as_float(old))); });
}

DETSHIM_KERNEL(swap_f32, f32) {
  DETSHIM_EACH(1, swap_float(out + to, [value = data[from]](float old) { return old + value; }));
}

DETSHIM_KERNEL(swap_f64, f64) {
  DETSHIM_EACH(1, swap_in<unsigned long long>(out + to, [value = -data[from]](unsigned long long old) {
                 return __double_as_longlong(__longlong_as_double(static_cast<long long>(old)) - value);
               }));
}

// One half of a word.
DETSHIM_KERNEL(swap_f16, f16) {
  DETSHIM_EACH(1, const bool is_high = (reinterpret_cast<size_t>(out + to) & 2) != 0;
               swap_in<unsigned>(out + to - (is_high ? 1 : 0), [&, value = data[from]](unsigned old) {
                 const f16 part = __ushort_as_half(is_high ? old >> 16 : old & 0xffff);
                 const unsigned sum = __half_as_ushort(static_cast<float>(part) + static_cast<float>(value));
                 return is_high ? (old & 0xffff) | sum << 16 : (old & 0xffff0000) | sum;
               }));
}

// These need a thread for each group of values.
#define DETSHIM_DIRECT(name, T, length, ...)                          \
  DETSHIM_KERNEL(name##_##T, T) {                                     \
    const unsigned groups = width / (length);                         \
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;         \
    if (i >= rows * groups || ids[i / groups] < 0) return;            \
    T* to = out + (ids[i / groups] * groups + i % groups) * (length); \
    const T* from = data + i * (length);                              \
    __VA_ARGS__;                                                      \
  }
DETSHIM_DIRECT(direct, f16, 1, atomicAdd(to, *from))
DETSHIM_DIRECT(direct, f32, 1, atomicAdd(to, *from))
DETSHIM_DIRECT(direct, f64, 1, atomicAdd(to, *from))
DETSHIM_DIRECT(direct_pairs, bf16, 2,
               atomicAdd(reinterpret_cast<__nv_bfloat162*>(to),
                         *reinterpret_cast<const __nv_bfloat162*>(from)))
#if __CUDA_ARCH__ >= 900
DETSHIM_DIRECT(direct_vectors, f32, 4,
               atomicAdd(reinterpret_cast<float4*>(to), *reinterpret_cast<const float4*>(from)))
#endif
DETSHIM_DIRECT(direct_twice, f32, 2, atomicAdd(to, __ldg(from)); atomicAdd(to + 1, __ldg(from + 1)))
DETSHIM_DIRECT(direct_swap, f32, 1, swap_float(to, [value = *from](float old) { return old + value; }))

// These take at most kSharedOutputs.
constexpr int kSharedOutputs = 256;
extern __shared__ double dynamic_shared[];  // NOLINT(readability-redundant-declaration)

#define DETSHIM_SHARED(name, T, declaration, ...)                                 \
  DETSHIM_KERNEL(name##_##T, T) {                                                 \
    declaration;                                                                  \
    in_block(segments * width, [&](unsigned i) { sums[i] = 0; });                 \
    DETSHIM_EACH(1, __VA_ARGS__);                                                 \
    in_block(segments * width, [&](unsigned i) { atomicAdd(out + i, sums[i]); }); \
  }
#define DETSHIM_DYNAMIC(T)                                                      \
  DETSHIM_SHARED(dynamic, T, auto* sums = reinterpret_cast<T*>(dynamic_shared), \
                 atomicAdd(sums + to, data[from]))
DETSHIM_SHARED(shared, f32, __shared__ float sums[kSharedOutputs], atomicAdd(sums + to, data[from]))
DETSHIM_SHARED(shared_swap, f32, __shared__ float sums[kSharedOutputs],
               swap_float(sums + to, [value = data[from]](float old) { return old + value; }))
DETSHIM_SHARED(generic, f32, __shared__ float sums[kSharedOutputs],
               atomicAdd((ids[0] + from) % 3 == 0 ? out + to : sums + to, data[from]))
DETSHIM_DYNAMIC(f16)
DETSHIM_DYNAMIC(bf16)
DETSHIM_DYNAMIC(f32)
DETSHIM_DYNAMIC(f64)

// The test sets these three.
__constant__ float factors[2];
__device__ float divisor;
__device__ float* target;
DETSHIM_KERNEL(variables_f32, f32) {
  DETSHIM_EACH(1, atomicAdd(target + to, __ldg(data + from) * factors[from % 2] / divisor));
}

// For one block: halves its sums, stores them, and adds the other half.
DETSHIM_KERNEL(read_back_f32, f32) {
  DETSHIM_EACH(1, atomicAdd(out + to, data[from]));
  in_block(segments * width, [&](unsigned i) { out[i] = __ldcg(out + i) / 2; });
  DETSHIM_EACH(1, atomicAdd(out + to, data[from] / 2));
}

// The gradient of a bilinear resize by 3, of square images whose side is `segments`. It has no use for ids.
DETSHIM_KERNEL(bilinear_f32, f32) {
  const unsigned side = segments;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < rows * width; i += gridDim.x * blockDim.x) {
    const unsigned pixel = i / width;
    const float at[2] = {
        (static_cast<float>(pixel / (3 * side) % (3 * side)) + 0.4F) / 3,  // NOLINT(*-integer-division)
        (static_cast<float>(pixel % (3 * side)) + 0.4F) / 3};
    const float value = data[i];
    for (unsigned corner = 0; corner < 4; ++corner) {
      unsigned to = pixel / (9 * side * side);
      float weight = value;
      for (unsigned axis = 0; axis < 2; ++axis) {
        const unsigned step = corner >> axis & 1;
        const float fraction = at[axis] - floorf(at[axis]);
        to = to * side + min(static_cast<unsigned>(at[axis]) + step, side - 1);
        weight *= step ? fraction : 1 - fraction;
      }
      atomicAdd(out + to * width + i % width, weight);
    }
  }
}

// The sum of everything, with one atomic for each warp.
DETSHIM_KERNEL(total_f32, f32) {
  float sum = 0;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < rows * width; i += gridDim.x * blockDim.x)
    sum += data[i];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

// Adds to three fields of a struct, and reads a fourth, which stays 0. It needs a width of 4.
DETSHIM_KERNEL(structs_f32, f32) {
  DETSHIM_EACH(4, const float scale = 1 + out[to + 3];
               for (int i = 0; i < 3; ++i) atomicAdd(out + to + i, scale * data[from + i]));
}

// Each row is a position that pulls on 16 others. The forces go to as many rows.
DETSHIM_KERNEL(pair_forces_f32, f32) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < rows; i += gridDim.x * blockDim.x) {
    float own[3] = {};
    for (unsigned k = 0; k < 16; ++k) {
      const unsigned j = ids[(i + k * 1021) % rows];
      float pull[3];
      for (unsigned axis = 0; axis < 3; ++axis) pull[axis] = data[j * width + axis] - data[i * width + axis];
      const float strength = rsqrtf(1 + pull[0] * pull[0] + pull[1] * pull[1] + pull[2] * pull[2]);
      for (unsigned axis = 0; axis < 3; ++axis) {
        own[axis] += strength * pull[axis];
        atomicAdd(out + j * width + axis, -strength * pull[axis]);
      }
    }
    for (unsigned axis = 0; axis < 3; ++axis) atomicAdd(out + i * width + axis, own[axis]);
  }
}

// No two runs add the same, which verification must see.
DETSHIM_KERNEL(clocked_f32, f32) {
  DETSHIM_EACH(1, atomicAdd(out + to, data[from] * static_cast<float>(clock64() % 1021)));
}

// None of the rest can be rewritten.

__device__ float seen;
DETSHIM_KERNEL(uses_result_f32, f32) { DETSHIM_EACH(1, seen = atomicAdd(out + to, data[from])); }

__device__ unsigned blocks_done;
DETSHIM_KERNEL(last_block_f32, f32) {
  DETSHIM_EACH(1, atomicAdd(out + to, data[from]));
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0 && atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1) seen = __ldcg(out);
}

DETSHIM_KERNEL(clamped_f32, f32) {
  DETSHIM_EACH(1, swap_float(out + to, [value = data[from]](float old) { return fminf(old + value, 1e9F); }));
}

DETSHIM_KERNEL(decaying_f32, f32) {
  DETSHIM_EACH(1, swap_float(out + to, [&, value = data[from]](float old) {
                 return old * static_cast<float>(rows > 0) + value;
               }));
}

DETSHIM_KERNEL(resetting_f32, f32) {
  DETSHIM_EACH(1, swap_float(out + to,
                             [value = data[from]](float old) { return value > 1e9F ? value : old + value; }));
}

DETSHIM_KERNEL(drained_f32, f32) {
  DETSHIM_EACH(1, atomicAdd(out + to, data[from]));
  if (rows < 0) atomicExch(out, 0);
}

__device__ __noinline__ void add_elsewhere(float* address, float value) { atomicAdd(address, value); }
DETSHIM_KERNEL(not_inlined_f32, f32) { DETSHIM_EACH(1, add_elsewhere(out + to, data[from])); }
// NOLINTEND(misc-unused-parameters, bugprone-sizeof-expression)
