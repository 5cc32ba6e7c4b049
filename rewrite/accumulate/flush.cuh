// Applies a launch's pages to the memory that they stand for, and frees them. A warp takes one set.
#pragma once

#include "rewrite/accumulate/table.cuh"

namespace detshim::rewriter {

inline constexpr int kCellsInLane = kPageCells / kWarp;

template <class T>
__device__ __noinline__ void add_rarely(T* out, double sum) {
  add_by_swap(out, sum);
}

// With an atomic, because a kernel on another stream may be adding to the same array.
template <class T>
__device__ __forceinline__ void add_to_memory(Word address, double sum) {
  T* out = in_global(pointer_to<T>(address));
  if (sum == 0) return;
  if (!is_ordinary<T>(sum)) return add_rarely(out, sum);
  if constexpr (std::is_same_v<T, f16>) {
    asm volatile("red.sys.global.add.noftz.f16 [%0], %1;" ::"l"(address),
                 "h"(same_bits<unsigned short>(narrow<T>(sum))));
  } else if constexpr (std::is_same_v<T, bf16>) {
#if __CUDA_ARCH__ >= 900
    asm volatile("red.sys.global.add.noftz.bf16 [%0], %1;" ::"l"(address),
                 "h"(same_bits<unsigned short>(narrow<T>(sum))));
#else
    add_rarely(out, sum);
#endif
  } else {
    atomicAdd_system(out, narrow<T>(sum));
  }
}

__device__ __forceinline__ void apply(Word address, PageKind kind, Word cell) {
  switch (kind) {
    case PageKind::f16: return add_to_memory<f16>(address, same_bits<double>(cell));
    case PageKind::bf16: return add_to_memory<bf16>(address, same_bits<double>(cell));
    case PageKind::f32: return add_to_memory<f32>(address, same_bits<double>(cell));
    case PageKind::f64: return add_to_memory<f64>(address, same_bits<double>(cell));
    default:
      if (cell != 0) store_bytes(address, kind, static_cast<unsigned>(cell));
  }
}

// The slots of one page, as a lane sees them.
struct Page {
  const FlushParams& p;
  unsigned set;
  unsigned ways;
  unsigned lane;

  // These are about the first of `among`.
  [[nodiscard]] __device__ __forceinline__ unsigned slot(unsigned among) const {
    return (__ffs(static_cast<int>(among)) - 1) << p.job.sets_log2 | set;
  }
  [[nodiscard]] __device__ __forceinline__ Word* cell(unsigned among, int i) const {
    return cell_at(p.job, slot(among), lane + i * kWarp, p.vector_log2);
  }
  // The whole warp does this, once it has read the cells.
  __device__ __forceinline__ void clear(unsigned among) const {
    auto* cells = reinterpret_cast<ulonglong2*>(cell_at(p.job, slot(among), 0, 0));
    __syncwarp();
    for (int i = 0; i < kCellsInLane / 2; ++i) __stcs(cells + lane + std::ptrdiff_t{i} * kWarp, ulonglong2{});
  }
};

inline __device__ __noinline__ double careful_sum(Page page, int i) {
  ExactSum<kWays> sum;
  for (unsigned ways = page.ways; ways != 0; ways &= ways - 1)
    sum.add(same_bits<double>(__ldcg(page.cell(ways, i))));
  return sum.rounded();
}

// Two doubles nearly always hold the exact sum, and adding those two rounds it once.
__device__ __forceinline__ Word combined(const Page& page, int i, bool is_sum) {
  constexpr int kAtOnce = 4;
  Word greatest = 0;
  double high = 0;
  double low = 0;
  bool is_exact = true;
#pragma unroll 1
  for (unsigned ways = page.ways; ways != 0;) {
    Word parts[kAtOnce];
    for (Word& part : parts) {
      part = ways != 0 ? __ldcg(page.cell(ways, i)) : 0;
      ways &= ways - 1;
    }
    for (const Word part : parts) {
      greatest = max(greatest, part);
      const double error = rounding_error(high, same_bits<double>(part));
      high = Sum::combine(high, same_bits<double>(part));
      is_exact = is_exact && rounding_error(low, error) == 0;
      low = Sum::combine(low, error);
    }
  }
  return !is_sum ? greatest : same_bits<Word>(is_exact ? Sum::combine(high, low) : careful_sum(page, i));
}

__device__ __forceinline__ void flush_page(const Page& page, Word tag) {
  const auto kind = static_cast<PageKind>(tag >> kKindShift & 7);
  if (kind == PageKind::notes) return page.clear(page.ways);
  const bool is_sum = kind <= PageKind::f64;
  const unsigned second = page.ways & (page.ways - 1);
  Word cells[kCellsInLane];
  if (second == 0) {
    for (int i = 0; i < kCellsInLane; ++i) cells[i] = __ldcg(page.cell(page.ways, i));
    if (__all_sync(kAllLanes, cells[0] != 0)) {
      page.clear(page.ways);
    } else {
      for (int i = 0; i < kCellsInLane; ++i) {
        if (cells[i] != 0) *page.cell(page.ways, i) = 0;
      }
    }
  } else {
#pragma unroll
    for (int i = 0; i < kCellsInLane; ++i) cells[i] = combined(page, i, is_sum);
    for (unsigned ways = page.ways; ways != 0; ways &= ways - 1) page.clear(ways);
  }
  const Word first = (tag & ((Word{1} << kKindShift) - 1)) << kPageLog2;
#pragma unroll
  for (int i = 0; i < kCellsInLane; ++i)
    apply((first + page.lane + i * kWarp) << bytes_log2(kind), kind, cells[i]);
}

// That of this lane's way. 0 unless the slot is this launch's.
__device__ __forceinline__ Word own_tag(const Job& job, unsigned set) {
  const Word read = __ldcg(tags_of_set(job, set) + threadIdx.x % kWarp);
  return (read ^ job.launch_id) >> kLaunchIdShift == 0 ? read & ~kBusy : 0;
}

// Each lane brings its own_tag().
__device__ __forceinline__ void flush_set(const FlushParams& p, unsigned set, Word own, bool applies) {
  const unsigned lane = threadIdx.x % kWarp;
  for (unsigned left = __ballot_sync(kAllLanes, own != 0); left != 0;) {
    const Word tag = __shfl_sync(kAllLanes, own, __ffs(static_cast<int>(left)) - 1);
    const Page page{p, set, __ballot_sync(kAllLanes, own == tag), lane};
    if (applies) {
      flush_page(page, tag);
    } else {
      for (unsigned ways = page.ways; ways != 0; ways &= ways - 1) page.clear(ways);
    }
    left &= ~page.ways;
  }
  // Another launch may take a slot as soon as it is free.
  __syncwarp();
  if (own == 0) return;
  __threadfence();
  *static_cast<volatile Word*>(tags_of_set(p.job, set) + lane) = 0;
}

}  // namespace detshim::rewriter
