// Which rows a block of attention's gradient works on, and where they lie in its shared memory.
#pragma once

#include "replacements/primitives/attention_grad.h"
#include "replacements/primitives/hopper.cuh"

namespace detshim::attention_grad {

__device__ inline std::int64_t start_of(const Rows& rows, int batch, int head = 0) {
  std::int64_t start = 0;
  if (rows.starts) {
    start = rows.has_wide_starts ? static_cast<const std::int64_t*>(rows.starts)[batch]
                                 : static_cast<const int*>(rows.starts)[batch];
  }
  return start * rows.start_stride + batch * rows.batch_stride + head * rows.head_stride;
}

__device__ inline int length_of(const Lengths& lengths, int batch) {
  if (!lengths.of_entry) return lengths.most;
  const int* own = lengths.of_entry + batch;
  return min(lengths.is_cumulative ? own[1] - own[0] : own[0], lengths.most);
}

template <class Element, int kWidthOfTile, bool kBiased, bool kKeysAreHeld>
struct Tiling {
  using T = Element;
  static constexpr int kWidth = kWidthOfTile;
  static constexpr bool kHasBias = kBiased;
  static constexpr bool kHoldsKeys = kKeysAreHeld;
  // As many as registers and shared memory allow. This changes results.
  static constexpr int kStreamedRows = kHasBias || (kHoldsKeys && kWidth > kBox) ? 64 : 128;

  static constexpr int kRowBytes = 2 * kBox;  // in a slab
  static constexpr int kBoxBytes = kBox * kRowBytes;
  static constexpr int kHeldBytes = 2 * kHeldRows * kWidth;  // for each of two tensors
  static constexpr int kStreamedBytes = 2 * kStreamedRows * kWidth;
  static constexpr int kStageBytes = 2 * kStreamedBytes + (kHasBias ? 2 * kBoxBytes : 0);
  static constexpr int kStages = 2 * kHeldBytes + 4 * kStageBytes < kSharedBytes   ? 4
                                 : 2 * kHeldBytes + 3 * kStageBytes < kSharedBytes ? 3
                                                                                   : 2;
  static constexpr int kStatisticsAt = 2 * kHeldBytes + kStages * kStageBytes;
  static constexpr int kBarriersAt = kStatisticsAt + (kHoldsKeys ? kStages * 8 * kStreamedRows : 0);
  static_assert(kBarriersAt + 16 * (kStages + 1) <= kSharedBytes);

  // The held rows, and the tiles of streamed rows that they see.
  struct Tile {
    int batch, head;  // of a share's heads
    int first_row, held_length, streamed_length;
    int from, to;  // a held row r sees r + from to r + to
    int begin, end;

    __device__ Tile(const Job& job, const Share& share, int index) {
      // Long and short tiles of a causal mask alternate, so that blocks take the same time.
      const int turn = index % share.tiles;
      first_row = kHeldRows * (turn % 2 == (kHoldsKeys ? 0 : 1) ? turn / 2 : share.tiles - 1 - turn / 2);
      head = index / share.tiles % share.heads;
      batch = index / share.tiles / share.heads;
      const int queries = length_of(job.query_lengths, batch);
      const int keys = length_of(job.key_lengths, batch);
      const int shift = job.band.aligns_ends ? keys - queries : 0;
      held_length = kHoldsKeys ? keys : queries;
      streamed_length = kHoldsKeys ? queries : keys;
      from = kHoldsKeys ? -job.band.high - shift : job.band.low + shift;
      to = kHoldsKeys ? -job.band.low - shift : job.band.high + shift;
      const int first = max(first_row + from, 0);
      const int stop = min(min(first_row + kHeldRows, held_length) + to, streamed_length);
      begin = first / kStreamedRows * kStreamedRows;
      end = first < stop && first_row < held_length ? stop : begin;
    }
  };

  // A place in the ring of stages.
  struct Turn {
    int stage = 0;
    unsigned parity = 0;

    __device__ void advance() {
      if (++stage == kStages) stage = 0, parity ^= 1;
    }
  };

  const Params& params;
  char* shared;
  unsigned address;  // of the same
  int block;         // of its share

  __device__ const Share& share() const { return kHoldsKeys ? params.key_share : params.query_share; }
  // Of the queries' heads that one tile takes in.
  __device__ int heads_in_tile() const { return kHoldsKeys ? params.job.summed_heads : 1; }
  __device__ int first_tile() const { return block * share().run; }
  __device__ int tiles_end() const {
    return min(first_tile() + share().run, params.job.batch * share().heads * share().tiles);
  }

  // `which` is 0 for queries or keys, and 1 for the upstream gradient or values.
  __device__ unsigned held(int which) const { return address + which * kHeldBytes; }
  __device__ unsigned streamed(Turn turn, int which) const {
    return held(2) + turn.stage * kStageBytes + which * kStreamedBytes;
  }
  __device__ unsigned bias(Turn turn, int half) const { return streamed(turn, 2) + half * kBoxBytes; }
  // For each pair of streamed queries: their log sums, then their dots.
  __device__ float4* statistics(Turn turn) const {
    return reinterpret_cast<float4*>(shared + kStatisticsAt) + turn.stage * kStreamedRows / 2;
  }
  // The held rows count as the stage after the last.
  __device__ hopper::Barrier filled(int stage) const { return {address + kBarriersAt + 16 * stage}; }
  __device__ hopper::Barrier freed(int stage) const { return {filled(stage).at + 8}; }
};

}  // namespace detshim::attention_grad
