// Segment sums of rows that an op works out from its own inputs. An op is a plain struct with:
//
//   kName                      the start of its kernels' names; the macros in computed_rows.cuh make them
//   Out<T>                     the output's type
//   id<T>(row)                 the output row that this row is added to, or kNoId
//   load<T, N>(row, column)    N of its values, as Accumulator<Out<T>>. It may be asked for a row with no id
//   kIsSorted                  present if equal ids are side by side
//   is_aligned()               whether `load` works for a whole pack
//   for_each_input<T>(visit)   calls visit(pointer, bytes) for each array that it reads
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "replacements/primitives/keys.h"

namespace detshim {

class Queue;

template <class Op>
inline constexpr bool kHasSortedIds = requires { Op::kIsSorted; };

// An op, as the primitives' host code sees it.
struct ComputedRows {
  std::string_view op_name;
  DType dtype;  // T
  const void* description;
  bool aligned;

  template <class Op>
  static ComputedRows of(const Op& op, DType dtype) {
    return {Op::kName, dtype, &op, op.is_aligned()};
  }
};

// An op's kernels take this, for where their part of the job starts.
template <class Params>
struct WithOrigin {
  Params params;
  std::int64_t first_row;
  std::int64_t first_column = 0;
};

inline constexpr int kStoreKeysThreads = 256;

struct StoreKeysParams {
  Keys keys;  // only its window of ids is used
  int rows;
  std::uint32_t* out;
};

// Writes the keys of `rows` rows to `memory`, 4 bytes each.
Keys store_keys(Queue& queue, const ComputedRows& computed, const Keys& window, std::int64_t first_row,
                int rows, std::byte* memory);

}  // namespace detshim
