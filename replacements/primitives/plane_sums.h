// Sums whose terms come in planes, each with outputs of its own: its cells. The sums are those of
// scaled_sum.h, so how the work is shared out changes the speed alone. An op is a plain struct with:
//
//   kName                             the start of its kernels' names; DETSHIM_PLANE_SUM_KERNELS makes them
//   kReads                            how many steps a thread reads at once
//   kOftenLone                        present if few steps often mean at most one term for each cell
//   plane(index)                      what it needs to know of a plane. Its member `out` is the first output
//   read<T>(plane, step)              the step's inputs
//   spread<T>(inputs, cells, add)     calls add(cell, term) for the step's terms. Those outside `cells` are
//                                     dropped, so it need not make them
//   for_each_input<T>(visit)          calls visit(pointer, bytes) for each array that it reads
#pragma once

#include <cstdint>
#include <string_view>

#include "base/element.h"

namespace detshim {

class Queue;

struct Cells {
  unsigned first;
  unsigned count;

  [[nodiscard]] DETSHIM_HD bool holds(int cell) const { return static_cast<unsigned>(cell) - first < count; }
  [[nodiscard]] DETSHIM_HD bool meets(int low, int high) const {
    return high >= static_cast<int>(first) && low < static_cast<int>(first + count);
  }
};

struct PlaneSums {
  DType dtype = DType::f32;
  void* out = nullptr;
  std::int64_t outputs = 0;
  int planes = 0;
  int cells = 0;  // in a plane
  std::int64_t cell_stride = 1;
  int steps = 0;                // in a plane
  std::int64_t step_terms = 1;  // the most that one step adds to one cell
  bool interleaved = false;  // whether neighbouring planes, not neighbouring steps, read neighbouring memory
  int planes_alike = 1;      // so many planes in a row add to the same cells in each step
  bool is_local = false;     // neighbouring steps are known to add to cells that are close
};

void plane_sums(Queue& queue, const PlaneSums& job, std::string_view op_name, const void* description);

inline constexpr int kMostPlaneThreads = 1024;

inline constexpr int kRangesInRound = kMostPlaneThreads;  // that are dealt out to the warps
inline constexpr int kRangesInWarp = 4;                   // that the survey makes

// The cells that a warp's width of steps adds to.
struct alignas(8) CellRange {
  int low;
  int high;
};

enum class PlanePass : std::uint8_t { mark, add, fold };

// A block takes 2^planes_log2 planes. With the sums in shared memory, it takes one tile of their cells, and
// all their steps or those that a survey has found near the tile. With the sums in scratch, `parts` blocks
// share the steps, and a launch makes one pass.
struct PlaneSumsParams {
  void* out;
  std::int64_t outputs;
  std::int64_t cell_stride;
  unsigned first_plane, end_plane;
  unsigned first_step, end_step;
  Cells cells;
  unsigned tile;  // the sums that are kept for each plane
  unsigned parts;
  int planes_log2;
  bool interleaved;
  PlanePass pass;
  void* sums;
  CellRange* ranges;  // [plane / planes_alike][range_count]
  unsigned range_count;
  unsigned planes_alike;
  // If not null, the survey counts here how often a tile would take a range. Above `most_visits` the kernels
  // with sums in scratch do the work, and otherwise the others.
  unsigned long long* visits;
  unsigned long long most_visits;
};

}  // namespace detshim
