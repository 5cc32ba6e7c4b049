// Hopper's bulk copies, their barriers, and its asynchronous matrix products.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <type_traits>

#include "base/element.cuh"

namespace detshim::hopper {

template <class T>
__device__ unsigned pair_of(float first, float second) {
  unsigned pair = 0;
  if constexpr (std::is_same_v<T, __half>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  }
  return pair;
}

template <class T>
__device__ float half_of(unsigned pair, int which) {
  if constexpr (std::is_same_v<T, __half>) return __half2float(__ushort_as_half(pair >> 16 * which));
  return __uint_as_float(which == 0 ? pair << 16 : pair & 0xffff0000);
}

// Shared memory goes by its 32-bit address.
struct Barrier {
  unsigned at;

  __device__ void start(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(at), "r"(arrivals));
  }
  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(at) : "memory");
  }
  __device__ void arrive_and_expect(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at), "r"(bytes) : "memory");
  }
  // The phase before the first counts as over, and is odd.
  __device__ void wait(unsigned parity) const {
    asm volatile(
        "{ .reg .pred over; again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1; @!over bra "
        "again; }" ::"r"(at),
        "r"(parity)
        : "memory");
  }
};

__device__ inline void copy_box(unsigned to, const CUtensorMap& map, Barrier done, int x, int y, int z, int w,
                                int v) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%3, %4, %5, %6, %7}], [%2];" ::"r"(to),
      "l"(&map), "r"(done.at), "r"(x), "r"(y), "r"(z), "r"(w), "r"(v)
      : "memory");
}

// A matrix in shared memory, as slabs whose rows have 128 swizzled bytes.
__device__ inline std::uint64_t matrix_at(unsigned address, unsigned slab_bytes) {
  constexpr std::uint64_t kEightRows = 1024;
  constexpr std::uint64_t kSwizzled = std::uint64_t{1} << 62;
  return kSwizzled | kEightRows / 16 << 32 | (slab_bytes / 16 << 16 | address / 16);
}

// Keeps the compiler from moving its own uses of these registers across a product's start or end.
template <class T, int N>
__device__ inline void pin(T (&values)[N]) {
#pragma unroll
  for (T& value : values) {
    if constexpr (std::is_same_v<T, float>) {  // NOLINT(*-branch-clone): the constraints differ
      asm volatile("" : "+f"(value)::"memory");
    } else {
      asm volatile("" : "+r"(value)::"memory");
    }
  }
}

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void end_group() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int kLeft>
__device__ inline void wait_for_groups() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeft) : "memory");
}

// clang-format off
#define DETSHIM_SUMS_4(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3])
#define DETSHIM_SUMS_16(i) DETSHIM_SUMS_4(i), DETSHIM_SUMS_4((i) + 4), DETSHIM_SUMS_4((i) + 8), DETSHIM_SUMS_4((i) + 12)
#define DETSHIM_SUMS_64 DETSHIM_SUMS_16(0), DETSHIM_SUMS_16(16)
#define DETSHIM_SUMS_128 DETSHIM_SUMS_64, DETSHIM_SUMS_16(32), DETSHIM_SUMS_16(48)
#define DETSHIM_NAMES_64 \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define DETSHIM_NAMES_128 DETSHIM_NAMES_64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47," \
  "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define DETSHIM_TYPED_PRODUCT(type, columns, operands, ...)                                             \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type " {"               \
               DETSHIM_NAMES_##columns "}, " operands ";" : DETSHIM_SUMS_##columns : __VA_ARGS__)
#define DETSHIM_PRODUCT(...)                      \
  if constexpr (std::is_same_v<T, __half>) {      \
    DETSHIM_TYPED_PRODUCT("f16", __VA_ARGS__);    \
  } else {                                        \
    DETSHIM_TYPED_PRODUCT("bf16", __VA_ARGS__);   \
  }
// clang-format on

// Each is one step of 16 along the sum, for a warpgroup's 64 rows. A thread has rows lane / 4 and 8 more of
// its warp's 16, and two of every eight columns: sums[4 * j + 2 * row + column].

// a times the transpose of b
template <class T, int kAdds, int N>
__device__ inline void times_transposed(float (&sums)[N], std::uint64_t a, std::uint64_t b) {
  if constexpr (N == 32) {
    DETSHIM_PRODUCT(64, "%32, %33, %34, 1, 1, 0, 0", "l"(a), "l"(b), "n"(kAdds))
  } else {
    DETSHIM_PRODUCT(128, "%64, %65, %66, 1, 1, 0, 0", "l"(a), "l"(b), "n"(kAdds))
  }
}

// `a` is four pairs, in the order of the sums.
template <class T, int N>
__device__ inline void add_product(float (&sums)[N], const unsigned* a, std::uint64_t b) {
  if constexpr (N == 32) {
    DETSHIM_PRODUCT(64, "{%32,%33,%34,%35}, %36, 1, 1, 1, 1", "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]),
                    "l"(b))
  } else {
    DETSHIM_PRODUCT(128, "{%64,%65,%66,%67}, %68, 1, 1, 1, 1", "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]),
                    "l"(b))
  }
}

// Four blocks of 8 by 8 values. Each lane names one row.
template <bool kTransposes>
__device__ inline uint4 load_blocks(unsigned row) {
  uint4 pairs;
  if constexpr (kTransposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(pairs.x), "=r"(pairs.y), "=r"(pairs.z), "=r"(pairs.w)
                 : "r"(row));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(pairs.x), "=r"(pairs.y), "=r"(pairs.z), "=r"(pairs.w)
                 : "r"(row));
  }
  return pairs;
}

}  // namespace detshim::hopper
