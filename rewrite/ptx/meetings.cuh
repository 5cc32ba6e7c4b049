// What happens where a load, a store or another atomic comes to memory whose sums are still in the table.
#pragma once

#include "rewrite/accumulate/table.cuh"

namespace detshim::rewriter {

// The cells that the elements of one page have so far.
class Cells {
 public:
  __device__ __forceinline__ Cells(const Job& job, Word tag, unsigned vector_log2)
      : job_(job), set_(job.first_slot(tag) & job.set_mask), vector_log2_(vector_log2) {
#pragma unroll 4
    for (unsigned way = 0; way < kWays; ++way) {
      Word held = 0;
      asm volatile("ld.global.cg.u64 %0, [%1];"
                   : "=l"(held)
                   : "l"(__cvta_generic_to_global(tags_of_set(job, set_) + way)));
      ways_ |= ((held & ~kBusy) == tag ? 1U : 0U) << way;
    }
  }

  [[nodiscard]] __device__ __forceinline__ bool exist() const { return ways_ != 0; }

  template <class Visit>
  __device__ __forceinline__ void for_each(Word element, const Visit& visit) const {
#pragma unroll 1
    for (unsigned ways = ways_; ways != 0; ways &= ways - 1) {
      const unsigned slot = (__ffs(static_cast<int>(ways)) - 1) << job_.sets_log2 | set_;
      visit(*static_cast<volatile Word*>(cell_at(job_, slot, static_cast<unsigned>(element), vector_log2_)));
    }
  }

 private:
  const Job& job_;
  unsigned set_;
  unsigned vector_log2_;
  unsigned ways_ = 0;
};

// A kernel that reads its own sums back repeats only if no thread adds to what another is reading. So each
// element that it adds to gets a second cell, with the greatest and the least number of an adding thread.
class Adders {
 public:
  __device__ __forceinline__ Adders(const Job& job, Word element)
      : job_(job), element_(element), tag_(job.tag_of(element, PageKind::notes)) {}

  __device__ __forceinline__ void join() const {
    const unsigned slot = any_slot(job_, tag_);
    if (slot > job_.slot_mask) return fail(job_, Failure::table_full);
    auto* bounds = reinterpret_cast<unsigned*>(cell_at(job_, slot, static_cast<unsigned>(element_), 0));
    atomicMax(bounds, thread_in_grid());
    atomicMax(bounds + 1, ~thread_in_grid());
  }

  // A barrier puts the adds of this thread's block before it.
  __device__ __forceinline__ void check(bool is_past_barrier) const {
    const unsigned count = is_past_barrier ? threads_in_block() : 1;
    const unsigned first = thread_in_grid() - (is_past_barrier ? thread_in_block() : 0);
    Cells(job_, tag_, 0).for_each(element_, [&](Word bounds) {
      const auto greatest = static_cast<unsigned>(bounds);
      const auto least = ~static_cast<unsigned>(bounds >> 32);
      if (bounds != 0 && (greatest - first >= count || least - first >= count)) fail(job_, Failure::race);
    });
  }

 private:
  const Job& job_;
  Word element_;
  Word tag_;
};

}  // namespace detshim::rewriter
