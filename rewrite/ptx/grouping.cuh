// Runs a kernel's threads grouped by where they add, so that most adds meet in registers and never reach the
// table. Sums are exact, so this changes the speed alone.
//
// A member is a run of the original's threads that add to one row: a warp's worth, or fewer where rows do not
// fill whole warps. The grid's first blocks run one thread of each member as far as its first add, and list
// the member in the group for that address. The other blocks wait for them, and then each warp runs the
// members of one group after another. The lists are pages of the table.
#pragma once

#include "rewrite/accumulate/table.cuh"

namespace detshim::rewriter {

// What one atomic instruction has added up for its latest address.
template <int N>
struct Held {
  Word address;
  Pack<double, N> sums;
};

// A thread that `is_watched` has read near the sums, so it must put its own where reads can find them.
template <class T, int N>
__device__ __forceinline__ void hold(const Job& job, Held<N>& held, Held<N> next, unsigned vector_log2,
                                     bool is_watched) {
  if (is_watched) {
    const Held<N> kept = held;
    held = next;
    next = kept;
  }
  bool joins = next.address == held.address && !is_watched;
  Pack<double, N> sums;
  for (int i = 0; i < N; ++i) {
    const double a = held.sums.at[i];
    const double b = next.sums.at[i];
    sums.at[i] = Sum::combine(a, b);
    joins &= (Sum::combine(sums.at[i], -a) == b) & (Sum::combine(sums.at[i], -b) == a);
  }
  // Lanes with nothing to add go along, because a whole warp can combine its adds.
  const auto all = [](bool is_so) {
    return __activemask() == kAllLanes ? __all_sync(kAllLanes, is_so) : is_so;
  };
  if (all(joins)) {
    held.sums = sums;
    return;
  }
  const Held<N> done = joins ? Held<N>{held.address, {}} : held;
  held = {next.address, joins ? sums : next.sums};
  if (!all(done.address == 0)) add_later<T, N, true>(job, done.address, done.sums, vector_log2);
}

class Groups {
 public:
  __device__ __forceinline__ Groups(const Job& job, const Grouping& grouping, unsigned original_blocks)
      : job_(job), grouping_(grouping), last_thread_(original_blocks * blockDim.x - 1) {}

  // key_of(thread) runs a thread of the original as far as its first add, and gives that add's place in units
  // of what one thread adds.
  template <class KeyOf>
  __device__ __forceinline__ void list_members(const KeyOf& key_of) const {
    const unsigned own = blockIdx.x * blockDim.x + threadIdx.x;
    bool has_room = own >= Grouping::kDesks || claim(job_, desk(own).slot, desk(own).tag);
#pragma unroll 1
    for (unsigned member = own; member - threadIdx.x < grouping_.members;
         member += grouping_.listing_blocks * blockDim.x) {
      const bool exists = member < grouping_.members;
      // Neighbouring stretches get neighbouring keys.
      const unsigned key = exists ? key_of(first_thread_of(member)) / grouping_.member_threads : 0;
      has_room &= enlist(exists, key, key << Grouping::kMemberBits | member);
    }
    const bool is_spoiled = __syncthreads_or(has_room ? 0 : 1) != 0;
    if (threadIdx.x != 0) return;
    if (is_spoiled) atomicOr(in_global(grouping_.progress), kSpoiled);
    __threadfence();
    atomicAdd(in_global(grouping_.progress), 1);
  }

  // Calls run(thread, is_spare) for the threads of the original that fall to this one. A spare lane repeats
  // another's thread and must add nothing. That keeps the warp whole.
  // First each lane calls prefetch(thread) for the first thread of one member.
  template <class Prefetch, class Run>
  __device__ __forceinline__ void run_members(const Prefetch& prefetch, const Run& run) const {
    const bool is_listed = __syncthreads_or(threadIdx.x == 0 && wait_for_lists() ? 1 : 0) != 0;
    const unsigned lane = threadIdx.x % kWarp;
    const unsigned warps = (gridDim.x - grouping_.listing_blocks) * (blockDim.x / kWarp);
    unsigned group = ((blockIdx.x - grouping_.listing_blocks) * blockDim.x + threadIdx.x) / kWarp;
#pragma unroll 1
    while (group >> grouping_.groups_log2 == 0) {
      unsigned word = lane << grouping_.groups_log2 | group;
      bool is_member = word < grouping_.members;
      if (is_listed) {
        const List list = list_of(group);
        const Word held = __ldcg(tag_at(job_, list.slot));
        word = __ldcg(list.words + lane);
        const unsigned count = __shfl_sync(kAllLanes, word, 0);
        is_member = held == list.tag && lane != 0 && lane <= count;
      }
      if (is_member) prefetch(first_thread_of(word));
      run_by_key(word, __ballot_sync(kAllLanes, is_member), run);
      group = warps + (is_listed ? next_ticket(group % Grouping::kDesks) : group);
    }
  }

 private:
  // Some member is in no list. The members are then shared out by number.
  static constexpr unsigned kSpoiled = 1U << 31;

  [[nodiscard]] __device__ __forceinline__ unsigned group_of(unsigned key) const {
    return key * 0x9e3779b1 >> (32 - grouping_.groups_log2);
  }

  [[nodiscard]] __device__ __forceinline__ unsigned first_thread_of(unsigned member) const {
    return member % (1U << Grouping::kMemberBits) * grouping_.member_threads;
  }

  // A list's page can be in its first slot only, so that it is quick to find and never there twice.
  struct List {
    Word tag;
    unsigned slot;
    unsigned* words;
  };

  [[nodiscard]] __device__ __forceinline__ List list_of(unsigned group) const {
    const Word tag = job_.tag_of(Word{grouping_.first_page + group / Grouping::kGroupsInPage} << kPageLog2,
                                 PageKind::notes);
    const unsigned slot = job_.first_slot(tag);
    return {tag, slot,
            reinterpret_cast<unsigned*>(cell_at(job_, slot, 0, 0)) +
                std::size_t{group} % Grouping::kGroupsInPage * Grouping::kWordsInGroup};
  }

  // Groups differ in size, so a warp draws a ticket when it is free. One counter would be too slow. The
  // desks are counters after the last list, and each has the tickets with its own remainder.
  [[nodiscard]] __device__ __forceinline__ List desk(unsigned number) const {
    return list_of((1U << grouping_.groups_log2) + number);
  }

  [[nodiscard]] __device__ __forceinline__ unsigned next_ticket(unsigned number) const {
    const unsigned count = threadIdx.x % kWarp == 0 ? atomicAdd(desk(number).words, 1) : 0;
    return __shfl_sync(kAllLanes, count, 0) * Grouping::kDesks + number;
  }

  // A full group goes on counting, and so sends each further groupful to one other group.
  [[nodiscard]] __device__ __forceinline__ bool enlist(bool is_waiting, unsigned key, unsigned member) const {
    constexpr unsigned kMembers = Grouping::kWordsInGroup - 1;
    constexpr unsigned kNoRoom = 1U << 31;
    constexpr int kTries = 64;
    const unsigned lane = threadIdx.x % kWarp;
    unsigned group = group_of(key);
#pragma unroll 1
    for (int tried = 0; tried < kTries && __any_sync(kAllLanes, is_waiting); ++tried) {
      const unsigned peers = __match_any_sync(kAllLanes, is_waiting ? group : ~0U);
      const int leader = __ffs(static_cast<int>(peers)) - 1;
      const List list = list_of(group);
      unsigned place = is_waiting && lane == leader && claim(job_, list.slot, list.tag)
                           ? atomicAdd(list.words, __popc(peers))
                           : kNoRoom;
      place = __shfl_sync(kAllLanes, place, leader) + __popc(peers & ((1U << lane) - 1));
      if (place < kMembers) {
        list.words[1 + place] = member;
        is_waiting = false;
      }
      group = group_of(group * 0x85ebca6b + place / kMembers + 1);
    }
    return !is_waiting;
  }

  // Blocks start in order on every GPU so far. Should one not, the wait ends and spoils the lists.
  [[nodiscard]] __device__ __forceinline__ bool wait_for_lists() const {
    constexpr unsigned kPatience = 1 << 16;
    constexpr unsigned kPauseNs = 200;
#pragma unroll 1
    for (unsigned tried = 0;; ++tried) {
      unsigned seen = 0;
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(grouping_.progress) : "memory");
      if (seen >= grouping_.listing_blocks) return seen < kSpoiled;
      if (tried > kPatience) atomicCAS(in_global(grouping_.progress), seen, seen | kSpoiled);
      __nanosleep(kPauseNs);
    }
  }

  // The lanes of `left` each have a member. Those with one key run one after the other.
  template <class Run>
  __device__ __forceinline__ void run_by_key(unsigned member, unsigned left, const Run& run) const {
    unsigned last = 0;
#pragma unroll 1
    while (left != 0) {
      const unsigned alike = __ballot_sync(kAllLanes, (member ^ last) >> Grouping::kMemberBits == 0) & left;
      const int lane = 31 - __clz(static_cast<int>(alike != 0 ? alike : left));
      left ^= 1U << lane;
      last = __shfl_sync(kAllLanes, member, lane);
      const unsigned first = first_thread_of(last);
      const unsigned own = first + threadIdx.x % kWarp;
      const unsigned thread = min(own, min(first + grouping_.member_threads - 1, last_thread_));
      run(thread, thread != own);
      __syncwarp();
    }
  }

  const Job& job_;
  const Grouping& grouping_;
  unsigned last_thread_;
};

}  // namespace detshim::rewriter
