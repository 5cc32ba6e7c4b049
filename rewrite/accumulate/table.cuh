// Updates of global memory, deferred in the table.
//
// A sum is kept in a double. The atomic returns the old value, so its rounding error is known exactly, and
// that goes to another slot in the same way. The slots so add up to the exact sum, whatever the order was.
#pragma once

#include "rewrite/accumulate/exact_sum.h"
#include "rewrite/accumulate/formats.cuh"
#include "rewrite/accumulate/marks.cuh"

namespace detshim::rewriter {

template <class T>
__device__ __forceinline__ T* in_global(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

__device__ __forceinline__ Word* tag_at(const Job& job, unsigned slot) {
  return in_global(job.tags + job.tag_index(slot));
}

__device__ __forceinline__ Word* tags_of_set(const Job& job, unsigned set) {
  return in_global(job.tags + Word{set} * kWays);
}

__device__ __forceinline__ unsigned own_lane() {
  unsigned lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

__device__ __forceinline__ void fail(const Job& job, Failure why) {
  static_cast<volatile unsigned*>(in_global(job.failures))[static_cast<int>(why)] =
      job.kernel & ~Job::kCanBeRedone;
}

// For an update whose set is full. Returns whether it must go straight to memory.
__device__ __forceinline__ bool overflow(const Job& job) {
  if ((job.kernel & Job::kCanBeRedone) == 0) {
    fail(job, Failure::table_full);
    return true;
  }
  if (Marks marks(job); (marks.read() & Marks::kOverflowed) == 0) marks.set(Marks::kOverflowed);
  return false;
}

// A tag stays until its launch's flush kernel, so a cached one can only be too old in being free, another's,
// or not yet busy. A slot that became busy may still be added to; one that was claimed as busy may not.
__device__ __forceinline__ bool claim(const Job& job, unsigned slot, Word tag) {
  Word* place = tag_at(job, slot);
  Word held = __ldca(place);
  if (held == 0) held = __ldcg(place);
  if (held == 0) held = atomicCAS(place, 0, tag);
  return held == 0 || held == tag;
}

// Swaps of one word wait for each other, so of the neighbouring lanes that want a free slot, one asks for
// all. Returns the slot's tag, which was `held` at the last look.
__device__ __forceinline__ Word claim_together(const Job& job, unsigned slot, Word tag, Word held,
                                               bool wants) {
  wants = wants && held == 0;
  if (!__any_sync(kAllLanes, wants)) return held;
  const unsigned lane = own_lane();
  const unsigned before = __shfl_up_sync(kAllLanes, wants ? slot : ~0U, 1);
  const bool is_leader = wants && (lane == 0 || before != slot);
  if (is_leader) {
    held = atomicCAS(tag_at(job, slot), 0, tag);
    if (held == 0) held = tag;
  }
  const unsigned leaders = __ballot_sync(kAllLanes, is_leader) & ~(~1U << lane);
  return __shfl_sync(kAllLanes, held, wants ? 31 - __clz(static_cast<int>(leaders)) : static_cast<int>(lane));
}

__device__ __forceinline__ bool seems_busy(double old, unsigned start_cycle) {
  const unsigned hash = static_cast<unsigned>(__double2hiint(old)) * Job::kShuffle + __double2loint(old);
  return hash >> Busy::kSampleShift == Busy::kSample &&
         static_cast<unsigned>(clock()) - start_cycle > Busy::kLongWaitCycles;
}

__device__ __forceinline__ unsigned own_copy() {
  unsigned multiprocessor = 0;
  asm("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
  return multiprocessor % Busy::kCopies;
}

__device__ __forceinline__ Word* cell_at(const Job& job, unsigned slot, unsigned element,
                                         unsigned vector_log2) {
  return in_global(job.cells + (Word{slot} << kPageLog2) + cell_of(element, vector_log2));
}

template <int N>
__device__ __forceinline__ bool is_zero(const Pack<double, N>& values) {
  bool any = false;
  for (const double value : values.at) any = any || value != 0;
  return !any;
}

// `held` is what the tag of the page's first slot was, or 0.
template <class T, int N>
__device__ __forceinline__ void deposit(const Job& job, Word address, Word held, Pack<double, N> values,
                                        unsigned vector_log2) {
  const Word tag = job.tag_of(address, kKindOf<T>);
  const unsigned first = job.first_slot(tag);
  const auto element = static_cast<unsigned>(address / sizeof(T));
  const auto add_to = [&](unsigned slot) {
    double old[N];
    for (int i = 0; i < N; ++i)
      old[i] =
          atomicAdd(reinterpret_cast<double*>(cell_at(job, slot, element + i, vector_log2)), values.at[i]);
    for (int i = 0; i < N; ++i) values.at[i] = rounding_error(old[i], values.at[i]);
    return old[0];
  };
  // An infinity or a NaN stays in the cell, and leaves a NaN here.
  const auto drop_nans = [&values] {
    for (double& value : values.at) value = value == value ? value : 0;
  };
  if (is_zero(values)) return;
  unsigned slot = first;
  // Nearly all adds end here, so this is kept out of the loop.
  Word* place = tag_at(job, first);
  if (held == 0) held = atomicCAS(place, 0, tag);
  if (held == 0 || held == tag) {
    const auto start_cycle = static_cast<unsigned>(clock());
    if (seems_busy(add_to(first), start_cycle)) *static_cast<volatile Word*>(place) = tag | kBusy;
    if (is_zero(values)) return;
    drop_nans();
    if (is_zero(values)) return;
    slot = job.next_slot(first);
  } else if (held == (tag | kBusy)) {
    slot = job.next_slot(first, 1 + own_copy());
  }
#pragma unroll 1
  for (int tried = 0; tried < kWays; ++tried, slot = job.next_slot(slot)) {
    if (!claim(job, slot, tag)) continue;
    add_to(slot);
    drop_nans();
    if (is_zero(values)) return;
  }
  if (!overflow(job)) return;
  for (int i = 0; i < N; ++i) {
    if (values.at[i] != 0) add_by_swap(pointer_to<T>(address) + i, values.at[i]);
  }
}

// Lanes with one address add their values up first, as far as that is exact. Returns what this lane has left.
__device__ __forceinline__ double combine_in_warp(Word address, double value) {
  const unsigned lane = own_lane();
  const unsigned peers = __match_any_sync(kAllLanes, address);
  unsigned rank = __popc(peers & ((1U << lane) - 1));
  unsigned active = peers;
#pragma unroll 1
  for (; __any_sync(kAllLanes, __popc(active) > 1); rank /= 2) {
    const bool is_active = (active >> lane & 1) != 0;
    const bool takes = rank % 2 == 0;
    const unsigned later = active & ~1U << lane;
    const int partner = takes ? __ffs(static_cast<int>(later)) - 1
                              : 31 - __clz(static_cast<int>(active & ((1U << lane) - 1)));
    const double other = __shfl_sync(kAllLanes, value, partner);
    if (is_active && partner >= 0) {
      const double error = rounding_error(takes ? value : other, takes ? other : value);
      value = takes ? Sum::combine(value, other) : error == error ? error : 0;
    }
    active &= __ballot_sync(kAllLanes, takes);
  }
  return value;
}

template <class T, int N>
__device__ __forceinline__ Pack<double, N> as_doubles(const Job& job, Pack<T, N> addends) {
  Pack<double, N> values;
  for (int i = 0; i < N; ++i) values.at[i] = widen(addends.at[i]);
  if constexpr (std::is_same_v<T, f64>) {
    if (fabs(values.at[0]) > kGreatestAddend && isfinite(values.at[0])) fail(job, Failure::huge_addend);
  }
  return values;
}

// A whole warp with a page's first values stores them, where adds would fetch its zeros from memory. The slot
// is busy meanwhile. Returns whether it did, and otherwise puts the slot's tag, if it saw one, in `held`.
template <class T, int N>
__device__ __forceinline__ bool store_page(const Job& job, Word address, const Pack<double, N>& values,
                                           unsigned vector_log2, Word& held) {
  const Word tag = job.tag_of(address, kKindOf<T>);
  const auto element = static_cast<unsigned>(address / sizeof(T));
  const unsigned lane = own_lane();
  if (!__all_sync(kAllLanes, tag == __shfl_sync(kAllLanes, tag, 0) && element % kPageCells == lane * N) ||
      __all_sync(kAllLanes, is_zero(values)))
    return false;
  const unsigned slot = job.first_slot(tag);
  Word* place = tag_at(job, slot);
  if (lane == 0) held = atomicCAS(place, 0, tag | kBusy);
  held = __shfl_sync(kAllLanes, held, 0);
  if (held != 0) return false;
  for (int i = 0; i < N; ++i)
    __stcg(cell_at(job, slot, element + i, vector_log2), same_bits<Word>(values.at[i]));
  __syncwarp();
  if (lane == 0)
    asm volatile("st.release.gpu.global.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(place)), "l"(tag)
                 : "memory");
  __syncwarp();
  return true;
}

template <class T, int N, bool kIsLikelyFirst = false>
__device__ __forceinline__ void add_later(const Job& job, Word address, Pack<double, N> values,
                                          unsigned vector_log2) {
  const Word tag = job.tag_of(address, kKindOf<T>);
  const unsigned slot = job.first_slot(tag);
  Word held = 0;
  // Volatile, so that it goes out before the values have come. A page's first add would gain nothing by it.
  if constexpr (!kIsLikelyFirst)
    asm volatile("ld.global.cg.u64 %0, [%1];"
                 : "=l"(held)
                 : "l"(__cvta_generic_to_global(tag_at(job, slot))));
  const bool is_whole_warp = __activemask() == kAllLanes;
  if constexpr (N * kWarp == kPageCells) {
    if (is_whole_warp && (kIsLikelyFirst || __all_sync(kAllLanes, held == 0)) &&
        store_page<T>(job, address, values, vector_log2, held))
      return;
  }
  if constexpr (N == 1) {
    constexpr int kCrowded = 4;
    const auto low = static_cast<unsigned>(address);
    if (is_whole_warp &&
        __popc(__ballot_sync(kAllLanes, __shfl_xor_sync(kAllLanes, low, 1) == low)) >= kCrowded)
      values.at[0] = combine_in_warp(address, values.at[0]);
  }
  if (is_whole_warp) held = claim_together(job, slot, tag, held, !is_zero(values));
  deposit<T, N>(job, address, held, values, vector_log2);
  // Otherwise lanes that finish early may go on alone for the rest of the kernel. Never for part of a warp:
  // two parts that each did this, in sibling branches, hung an H200.
  if (is_whole_warp) __syncwarp();
}

__device__ __forceinline__ Word blocks_in_grid() { return Word{gridDim.x} * gridDim.y * gridDim.z; }
__device__ __forceinline__ unsigned threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ __forceinline__ unsigned thread_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ __forceinline__ unsigned thread_in_grid() {
  return ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * threads_in_block() +
         thread_in_block();
}

// One that the page has or can take. Beyond the table if its set is full.
__device__ __forceinline__ unsigned any_slot(const Job& job, Word tag) {
  const unsigned first = job.first_slot(tag);
  unsigned slot = first;
#pragma unroll 1
  while (!claim(job, slot, tag)) {
    slot = job.next_slot(slot);
    if (slot == first) return ~0U;
  }
  return slot;
}

// Of several assignments, that of the last thread wins, and within a thread the last `turn`, counted from 1.
__device__ __forceinline__ void assign_later(const Job& job, Word address, PageKind kind, unsigned value,
                                             unsigned turn, unsigned vector_log2) {
  const Word threads = blocks_in_grid() * threads_in_block();
  const int turn_bits = max(__clzll(static_cast<long long>(threads)) - 32, 0);
  if (turn >> turn_bits != 0) fail(job, Failure::too_many_assignments);
  const Word tag = job.tag_of(address, kind);
  const unsigned first = job.first_slot(tag);
  if (__activemask() == kAllLanes) claim_together(job, first, tag, __ldcg(tag_at(job, first)), true);
  if (const unsigned slot = any_slot(job, tag); slot <= job.slot_mask) {
    atomicMax(cell_at(job, slot, static_cast<unsigned>(address >> bytes_log2(kind)), vector_log2),
              Word{thread_in_grid() << turn_bits | turn} << 32 | value);
    return;
  }
  if (overflow(job)) store_bytes(address, kind, value);
}

}  // namespace detshim::rewriter
