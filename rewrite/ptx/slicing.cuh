// Does a launch again, one slice of its output at a time, if its sums did not fit in the table. Sums are
// exact, so the bits are those of a table that is large enough.
//
// This kernel runs between the rewritten one and the flush kernel, and nearly always finds nothing to do.
// Otherwise it takes turns: it empties the table, and then runs all the original's threads for one slice. A
// slice that overflows is thrown away and halved.
#pragma once

#include "rewrite/accumulate/flush.cuh"

namespace detshim::rewriter {

// The addresses whose keys end in the `depth` bits of `bits`.
struct Slice {
  static constexpr unsigned kDeepest = 32;

  unsigned bits;
  unsigned depth;

  // A key starts with the lap, so a slice of an array has as many pages in each set. No page has two keys.
  [[nodiscard]] __device__ __forceinline__ bool has(const Job& job, Word address) const {
    const auto longest_page = static_cast<unsigned>(address >> (kPageLog2 + bytes_log2(PageKind::f64)));
    const unsigned key = __funnelshift_r(longest_page, longest_page, job.sets_log2);
    return (key & static_cast<unsigned>((Word{1} << depth) - 1)) == bits;
  }

  // Of depth 0 after the last. The others are likely to need this one's depth too, unless that is a freak's.
  [[nodiscard]] __device__ __forceinline__ Slice next() const {
    constexpr unsigned kDeepestKept = 6;
    const unsigned left = ~bits & static_cast<unsigned>((Word{1} << depth) - 1);
    const unsigned turn = 31 - __clz(static_cast<int>(left | 1));
    return {bits % (1U << turn) | 1U << turn, left == 0 ? 0 : max(turn + 1, min(depth, kDeepestKept))};
  }
};

// A step has a share for each warp of the grid. Warps draw shares, so none waits for one that has not
// started.
class Slices {
 public:
  __device__ __forceinline__ Slices(const Job& job, const Grouping& original, unsigned vector_log2)
      : job_(job), original_(original), vector_log2_(vector_log2) {}

  // run(job, slice, block, thread) runs a thread of the original.
  template <class Run>
  __device__ __forceinline__ void redo(const Run& run) const {
    if (Marks(job_).read() == 0) return;
    volatile Redoing& state = own_state();
#pragma unroll 1
    while (true) {
      const unsigned ticket = from_first_lane([&] { return count(state.drawn); });
      const unsigned step = ticket / shares();
      if (from_first_lane([&] { return wait_for(step, state); }) == Redoing::kFinished) return;
      // This also drops the tags that the multiprocessor has cached.
      __threadfence();
      if (step % 2 == 0) {
        empty_sets(ticket % shares());
      } else {
        Job job = job_;
        if (state.retries >= kMostRetries) job.kernel &= ~Job::kCanBeRedone;
        run_threads(ticket % shares(), job, {state.bits, state.depth}, run);
      }
      __threadfence();
      __syncwarp();
      if (own_lane() == 0 && count(state.done) + 1 == (step + 1) * shares()) end_step(step, state);
    }
  }

 private:
  // The smallest slice overflows while other launches fill the table. After so many tries it takes atomics.
  static constexpr unsigned kMostRetries = 1 << 13;
  static constexpr unsigned kPauseNs = 4000;

  __device__ __forceinline__ static unsigned shares() { return gridDim.x * (blockDim.x / kWarp); }

  __device__ __forceinline__ static unsigned count(volatile unsigned& counter) {
    return atomicAdd(const_cast<unsigned*>(&counter), 1);
  }

  template <class Work>
  __device__ __forceinline__ static unsigned from_first_lane(const Work& work) {
    const unsigned result = own_lane() == 0 ? work() : 0;
    __syncwarp();
    return __shfl_sync(kAllLanes, result, 0);
  }

  // The first warp to come takes a free one, and the others look for it.
  [[nodiscard]] __device__ __forceinline__ Redoing& own_state() const {
    return redoings_of(job_)[from_first_lane([this] {
      const bool is_first = (Marks(job_).set(Marks::kRedone) & Marks::kRedone) == 0;
      const unsigned name = Redoing::name_of(job_);
      if (!is_first) __nanosleep(kPauseNs);
#pragma unroll 1
      for (unsigned place = name % Redoing::kAtOnce;; place = (place + 1) % Redoing::kAtOnce) {
        unsigned* owner = &redoings_of(job_)[place].owner;
        if (is_first ? atomicCAS(owner, 0, name) == 0 : *static_cast<volatile unsigned*>(owner) == name) {
          __threadfence();
          return place;
        }
      }
    })];
  }

  __device__ __forceinline__ static unsigned wait_for(unsigned step, volatile Redoing& state) {
#pragma unroll 1
    while (true) {
      if (const unsigned current = state.step; current >= step) {
        __threadfence();
        return current;
      }
      __nanosleep(kPauseNs);
    }
  }

  [[nodiscard]] __device__ __forceinline__ bool has_overflowed() const {
    return (Marks(job_).read() & Marks::kOverflowed) != 0;
  }

  __device__ __forceinline__ void empty_sets(unsigned share) const {
    const FlushParams params{job_, vector_log2_, nullptr, nullptr};
    const bool applies = !has_overflowed();
#pragma unroll 1
    for (unsigned set = share; set <= job_.set_mask; set += shares())
      flush_set(params, set, own_tag(job_, set), applies);
  }

  template <class Run>
  __device__ __forceinline__ void run_threads(unsigned share, const Job& job, Slice slice,
                                              const Run& run) const {
    constexpr unsigned kWarpsBetweenLooks = 16;
    const unsigned warps_in_block = (original_.member_threads + kWarp - 1) / kWarp;
#pragma unroll 1
    for (unsigned warp = share, round = 1; warp < original_.members * warps_in_block;
         warp += shares(), ++round) {
      const unsigned thread = warp % warps_in_block * kWarp + own_lane();
      if (thread < original_.member_threads) run(job, slice, warp / warps_in_block, thread);
      __syncwarp();
      if (round % kWarpsBetweenLooks == 0 && __any_sync(kAllLanes, has_overflowed())) return;
    }
  }

  // Once the table is empty, it picks the next slice.
  __device__ __forceinline__ void end_step(unsigned step, volatile Redoing& state) const {
    __threadfence();
    Slice slice{state.bits, state.depth};
    if (step % 2 == 0) {
      if (!has_overflowed()) {
        slice = slice.next();
      } else if (slice.depth < Slice::kDeepest) {
        ++slice.depth;
      } else {
        count(state.retries);
      }
      state.bits = slice.bits;
      state.depth = slice.depth;
      Marks(job_).clear(Marks::kOverflowed);
      __threadfence();
    }
    state.step = slice.depth == 0 ? Redoing::kFinished : step + 1;
  }

  const Job& job_;
  const Grouping& original_;
  unsigned vector_log2_;
};

}  // namespace detshim::rewriter
