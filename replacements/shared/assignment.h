// Assignments at stored indices. Of several to one place the last wins, as in a loop on one CPU thread.
//
// A row is what shares its indices. Each row claims its place in a table, where the highest row stays, and
// only that one is then copied. Most launches have no duplicates, so where that is cheaper all rows are
// copied first, and the table is made only if one of them then finds another's values in its place.
#pragma once

#include <vector>

#include "base/dtype.h"
#include "replacements/primitives/keys.h"
#include "replacements/shared/strided_axes.h"

namespace detshim {

struct Plan;

enum class StrayIndex : std::uint8_t {
  fails,
  wraps,  // a negative one counts from the end, and any other fails
  is_skipped
};

// One array of indices, and the axis of the output that it picks along.
struct IndexAxis {
  const void* ids;
  std::int64_t size;
  std::int64_t stride;
};

// All strides count elements.
struct Assignment {
  DType dtype;
  void* out;
  const void* data;
  std::vector<StridedAxis> axes;  // the innermost of the loop first
  std::vector<IndexAxis> indices;
  DType index = DType::i64;
  StrayIndex stray = StrayIndex::fails;
  // If there are any, a single index counts through these axes of the output.
  std::vector<StridedAxis> flattened{};
};

Plan plan_assignment(Assignment job);

// Places in the output count steps, so that the table need have no gaps.
struct AssignedRow {
  std::int64_t key;
  std::int64_t data;
};

struct AssignedRows {
  static constexpr bool kHasColumns = true;
  static constexpr int kMostIndices = 8;

  StridedAxes rows;
  StridedAxes flattened;
  IndexAxis indices[kMostIndices];
  int index_count;
  DType index;
  StrayIndex stray;

  [[nodiscard]] DETSHIM_HD AssignedRow at(unsigned number) const {
    const Place row = rows.place_of(number);
    std::int64_t key = row.out;
    DETSHIM_ROLLED
    for (int i = 0; i < index_count; ++i) {
      const IndexAxis& axis = indices[i];
      std::int64_t id = index_at(axis.ids, index, row.ids);
      if (id < 0 && stray == StrayIndex::wraps) id += axis.size;
      if (stray == StrayIndex::is_skipped ? id < 0 || id >= axis.size : !is_in_bounds(id, axis.size))
        return {kNoId, 0};
      key += flattened.rank > 0 ? flattened.place_of(id).out : id * axis.stride;
    }
    return {key, row.data};
  }
};

// The same for single values along two axes, with one int64 index and 32-bit places. With so little to copy,
// the general form's arithmetic would take most of the time.
struct AssignedValues {
  static constexpr bool kHasColumns = false;

  const std::int64_t* ids;
  unsigned size;
  unsigned stride;
  unsigned wrap;   // what a negative index gains
  unsigned inner;  // the first axis's size, or 0 if it is the only one
  unsigned out_strides[2];
  unsigned data_strides[2];
  unsigned id_strides[2];

  [[nodiscard]] DETSHIM_HD AssignedRow at(unsigned number) const {
    const unsigned outer = inner == 0 ? 0 : number / inner;
    const auto along = [&](const unsigned* strides) {
      return (number - outer * inner) * strides[0] + outer * strides[1];
    };
    std::int64_t id = ids[along(id_strides)];
    if (id < 0) id += wrap;
    if (!is_in_bounds(id, size)) return {kNoId, 0};
    return {along(out_strides) + static_cast<unsigned>(id) * stride, along(data_strides)};
  }
};

inline constexpr int kAssignThreads = 512;
// So many rows fit a table in shared memory, which each block fills for itself.
inline constexpr int kMostRowsAlone = 2048;
inline constexpr int kClaimRowBits = 22;
// Their table still fits the cache.
inline constexpr unsigned kMostClaims = 1 << 20;
static_assert(kMostClaims < 1 << kClaimRowBits);

// What the blocks of one launch tell each other. Each word but the last starts at 0.
struct alignas(128) AssignProgress {
  unsigned checks;  // blocks that have compared their rows, and above those the ones that found a conflict
  unsigned taken;   // shares of the work with the table
  unsigned done;
  unsigned unsorted;  // the serial number of the last launch whose keys did not ascend
};

struct AssignParams {
  AssignProgress* progress;  // the table follows it; null if each block has its own, or none is needed
  unsigned serial;           // 0 unless all rows are copied first
  unsigned slots;            // if hashed, a power of two
  bool is_hashed;            // else a key is its slot
  bool rows_are_inner;
  int unit_bytes;  // of one copy; the columns' and the data's strides count these
  unsigned first_row;
  unsigned rows;
  unsigned rows_per_table;
  unsigned blocks_per_table;  // if it is in shared memory
  unsigned width;
  std::int64_t step;
  void* out;
  const void* data;
  StridedAxes columns;
};

}  // namespace detshim
