#include "replacements/shared/assignment.h"

namespace detshim {
namespace {

// This thread's place among those that share a loop.
struct Threads {
  unsigned first;
  unsigned count;

  __device__ __forceinline__ static Threads of_block(unsigned block, unsigned blocks) {
    return {block * blockDim.x + threadIdx.x, blocks * blockDim.x};
  }
};

// An entry is a key above a row that counts from 1, so the last row's claim is the largest.
class Claims {
 public:
  using Entry = unsigned long long;

  __device__ __forceinline__ Claims(const AssignParams& p, void* table)
      : p_(p), table_(static_cast<Entry*>(table)) {}

  __device__ __forceinline__ void clear(Threads threads) const {
    for (unsigned slot = threads.first; slot < p_.slots; slot += threads.count) table_[slot] = 0;
  }

  __device__ __forceinline__ void add(std::int64_t key, unsigned row) const {
    const Entry own = entry_of(key, row);
    for (unsigned slot = first_slot(key);; slot = next_slot(slot)) {
      // Reading first spares most atomics where many rows share a place.
      Entry seen = at(slot);
      if (seen == 0 && p_.is_hashed) {
        seen = atomicCAS(table_ + slot, 0, own);
        if (seen == 0) return;
      }
      if (seen != 0 && !has_key(seen, key)) continue;
      if (seen < own) atomicMax(table_ + slot, own);
      return;
    }
  }

  [[nodiscard]] __device__ __forceinline__ bool is_last(std::int64_t key, unsigned row) const {
    unsigned slot = first_slot(key);
    // An empty slot ends the search too, in case another stream has changed the indices.
    Entry seen = at(slot);
    for (; seen != 0 && !has_key(seen, key); seen = at(slot)) slot = next_slot(slot);
    return seen == entry_of(key, row);
  }

 private:
  [[nodiscard]] __device__ __forceinline__ Entry at(unsigned slot) const {
    return *static_cast<volatile Entry*>(table_ + slot);
  }
  __device__ __forceinline__ static Entry entry_of(Entry key, unsigned row) {
    return key << kClaimRowBits | (row + 1);
  }
  __device__ __forceinline__ static bool has_key(Entry entry, Entry key) {
    return entry >> kClaimRowBits == key;
  }
  [[nodiscard]] __device__ __forceinline__ unsigned first_slot(Entry key) const {
    return p_.is_hashed ? __umulhi(key * 0x9e3779b97f4a7c15 >> 32, p_.slots) : key;
  }
  [[nodiscard]] __device__ __forceinline__ unsigned next_slot(unsigned slot) const {
    return (slot + 1) & (p_.slots - 1);
  }

  const AssignParams& p_;
  Entry* table_;
};

// Calls `function` with a value of the type of one copy.
template <class Function>
__device__ __forceinline__ void with_unit(int bytes, const Function& function) {
  switch (bytes) {
    case 1: return function(std::uint8_t{});
    case 2: return function(std::uint16_t{});
    case 4: return function(std::uint32_t{});
    case 8: return function(std::uint64_t{});
    default: return function(__uint128_t{});
  }
}

// A run of rows that share a table.
template <class Op>
class Rows {
 public:
  __device__ __forceinline__ Rows(const AssignParams& p, const Op& op, unsigned first, unsigned most)
      : p_(p), op_(op), first_(p.first_row + first), count_(min(most, p.rows - first)) {}

  // From the last row down, so that most claims find a higher one and need no atomic.
  __device__ __forceinline__ void claim(const Claims& claims, Threads threads) const {
    for (unsigned i = threads.first; i < count_; i += threads.count) {
      const unsigned row = count_ - 1 - i;
      if (const std::int64_t key = key_of(row); key != kNoId) claims.add(key, row);
    }
  }

  __device__ __forceinline__ void copy_last(const Claims& claims, Threads threads) const {
    for_each_unit(threads, [&](const Unit& unit) {
      if (claims.is_last(unit.key, unit.row)) copy(unit);
    });
  }

  // Returns whether each of this thread's rows has a lower key than the next, if that is wanted.
  __device__ __forceinline__ bool copy_all(Threads threads, bool checks_order) const {
    bool ascends = true;
    for_each_unit(threads, [&](const Unit& unit) {
      copy(unit);
      if (checks_order && unit.column == 0 && unit.row + 1 < count_)
        ascends &= unit.key < key_of(unit.row + 1);
    });
    return ascends;
  }

  [[nodiscard]] __device__ __forceinline__ bool are_in_place(Threads threads) const {
    bool are_equal = true;
    for_each_unit(threads, [&](const Unit& unit) {
      with_unit(p_.unit_bytes, [&](auto sample) {
        using T = decltype(sample);
        are_equal &= static_cast<const T*>(p_.out)[unit.to] == static_cast<const T*>(p_.data)[unit.from];
      });
    });
    return are_equal;
  }

 private:
  struct Unit {
    unsigned row;
    unsigned column;
    std::int64_t key;
    std::int64_t to;
    std::int64_t from;
  };

  [[nodiscard]] __device__ __forceinline__ std::int64_t key_of(unsigned row) const {
    return op_.at(first_ + row).key;
  }

  __device__ __forceinline__ void copy(const Unit& unit) const {
    with_unit(p_.unit_bytes, [&](auto sample) {
      using T = decltype(sample);
      static_cast<T*>(p_.out)[unit.to] = static_cast<const T*>(p_.data)[unit.from];
    });
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_unit(Threads threads, const Visit& visit) const {
    const unsigned width = Op::kHasColumns ? p_.width : 1;
    const unsigned inner = p_.rows_are_inner ? count_ : width;
    for (unsigned i = threads.first; i < count_ * width; i += threads.count) {
      const unsigned row = width == 1 ? i : p_.rows_are_inner ? i % inner : i / inner;
      const unsigned column = width == 1 ? 0 : p_.rows_are_inner ? i / inner : i % inner;
      const auto [key, data] = op_.at(first_ + row);
      const Place offset = width == 1 ? Place{} : p_.columns.place_of(column);
      if (key != kNoId) visit(Unit{row, column, key, key * p_.step + offset.out, data + offset.data});
    }
  }

  const AssignParams& p_;
  const Op& op_;
  unsigned first_;
  unsigned count_;
};

__device__ __forceinline__ unsigned current(const unsigned& word) {
  return *static_cast<const volatile unsigned*>(&word);
}

// Whether any block has found a conflict. A block that gives up waiting only leaves the work to the others.
__device__ __forceinline__ bool must_settle(AssignProgress& progress, bool are_in_place) {
  constexpr unsigned kConflict = 1 << 16;
  constexpr int kMostPolls = 32;
  const unsigned own = __syncthreads_and(are_in_place ? 1 : 0) != 0 ? 1 : kConflict;
  unsigned checks = 0;
  if (threadIdx.x == 0) {
    checks = atomicAdd(&progress.checks, own) + own;
    for (int poll = 0; poll < kMostPolls && checks < gridDim.x; ++poll) checks = current(progress.checks);
  }
  return __syncthreads_or(checks >= kConflict ? 1 : 0) != 0;
}

// Each step has a share for each block of the grid, and waits for the step before. Shares are taken in order
// by whichever blocks run, so none waits for a block that has not started.
template <class Work>
__device__ __forceinline__ void in_steps(AssignProgress& progress, unsigned steps, const Work& work) {
  __shared__ unsigned taken;
  for (;;) {
    if (threadIdx.x == 0) {
      const unsigned share = taken = atomicAdd(&progress.taken, 1);
      while (share < steps * gridDim.x && current(progress.done) < share - share % gridDim.x)
        __nanosleep(100);
      __threadfence();
    }
    __syncthreads();
    const unsigned share = taken;
    if (share >= steps * gridDim.x) return;
    work(share / gridDim.x, Threads::of_block(share % gridDim.x, gridDim.x));
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(&progress.done, 1);
    }
  }
}

template <class Op>
__device__ __forceinline__ void assign_copy(const AssignParams& p, const Op& op) {
  const bool ascends =
      Rows(p, op, 0, p.rows).copy_all(Threads::of_block(blockIdx.x, gridDim.x), p.serial != 0);
  if (p.serial == 0) return;
  if (__syncthreads_and(ascends ? 1 : 0) == 0 && threadIdx.x == 0) p.progress->unsorted = p.serial;
  if (blockIdx.x == 0 && threadIdx.x == 0) p.progress->checks = p.progress->taken = p.progress->done = 0;
}

template <class Op>
__device__ __forceinline__ void assign_settle(const AssignParams& p, const Op& op) {
  if (p.serial != 0 &&
      (p.progress->unsorted != p.serial ||
       !must_settle(*p.progress,
                    Rows(p, op, 0, p.rows).are_in_place(Threads::of_block(blockIdx.x, gridDim.x)))))
    return;
  const Claims claims(p, p.progress + 1);
  const unsigned tables = (p.rows - 1) / p.rows_per_table + 1;
  in_steps(*p.progress, 3 * tables, [&](unsigned step, Threads threads) {
    const Rows rows(p, op, step / 3 * p.rows_per_table, p.rows_per_table);
    switch (step % 3) {
      case 0: return claims.clear(threads);
      case 1: return rows.claim(claims, threads);
      default: return rows.copy_last(claims, threads);
    }
  });
}

template <class Op>
__device__ __forceinline__ void assign_alone(const AssignParams& p, const Op& op) {
  __shared__ Claims::Entry table[2 * kMostRowsAlone];
  const Claims claims(p, table);
  const Rows rows(p, op, blockIdx.x / p.blocks_per_table * p.rows_per_table, p.rows_per_table);
  claims.clear(Threads::of_block(0, 1));
  __syncthreads();
  rows.claim(claims, Threads::of_block(0, 1));
  __syncthreads();
  rows.copy_last(claims, Threads::of_block(blockIdx.x % p.blocks_per_table, p.blocks_per_table));
}

}  // namespace

// With 40 registers, three blocks fit a multiprocessor. Single values need fewer.
#define DETSHIM_ASSIGN_KERNEL(name, form, Op)                                  \
  extern "C" __global__ void __maxnreg__(40) detshim_assign_##name##_##form(   \
      const __grid_constant__ AssignParams p, const __grid_constant__ Op op) { \
    assign_##name(p, op);                                                      \
  }
#define DETSHIM_ASSIGN_KERNELS(form, Op)  \
  DETSHIM_ASSIGN_KERNEL(copy, form, Op)   \
  DETSHIM_ASSIGN_KERNEL(settle, form, Op) \
  DETSHIM_ASSIGN_KERNEL(alone, form, Op)

// NOLINTBEGIN(clang-diagnostic-unknown-attributes): clang lacks __maxnreg__
DETSHIM_ASSIGN_KERNELS(rows, AssignedRows)
DETSHIM_ASSIGN_KERNELS(values, AssignedValues)
// NOLINTEND(clang-diagnostic-unknown-attributes)

}  // namespace detshim
