// The passes over memory that come before and after attention's gradient.
#pragma once

#include "replacements/primitives/attention_tiles.cuh"

namespace detshim::attention_grad {

// Takes the last axis off a flat index.
__device__ inline int take(std::int64_t& index, int size) {
  const auto place = static_cast<int>(index % size);
  index /= size;
  return place;
}

__device__ inline std::int64_t thread_index() {
  return std::int64_t{blockIdx.x} * kSmallThreads + threadIdx.x;
}

template <class T>
__device__ void dots(const Job& job) {
  std::int64_t index = thread_index() / kLanesForDot;
  const int head = take(index, job.heads);
  const int row = take(index, job.query_lengths.most);
  const auto batch = static_cast<int>(index);
  const bool is_row = batch < job.batch && row < length_of(job.query_lengths, batch);
  const auto at = [&](const Rows& rows) { return start_of(rows, batch, head) + row * rows.row_stride; };
  float sum = 0;
  for (int column = threadIdx.x % kLanesForDot * 8; is_row && column < job.value_width;
       column += 8 * kLanesForDot) {
    const auto a = load_pack<8>(static_cast<const T*>(job.output.data) + at(job.output) + column);
    const auto b = load_pack<8>(static_cast<const T*>(job.upstream.data) + at(job.upstream) + column);
    for (int i = 0; i < 8; ++i)
      sum = __fmaf_rn(static_cast<float>(a.at[i]), static_cast<float>(b.at[i]), sum);
  }
  for (int lanes = 1; lanes < kLanesForDot; lanes *= 2) sum += __shfl_xor_sync(kAllLanes, sum, lanes);
  if (is_row && threadIdx.x % kLanesForDot == 0) static_cast<float*>(job.dots.data)[at(job.dots)] = sum;
}

template <class T>
__device__ void add_parts(const PartsParams& p) {
  std::int64_t index = thread_index();
  if (index >= p.vectors) return;
  const int column = 4 * take(index, p.width / 4);
  const int row = take(index, p.rows);
  const int head = take(index, p.heads);
  const auto batch = static_cast<int>(index);
  const float* part = static_cast<const float*>(p.parts.data) + start_of(p.parts, batch, head * p.count) +
                      row * p.parts.row_stride + column;
  Pack<float, 4> sum{};
  for (int i = 0; i < p.count; ++i) {
    const auto one = load_pack<4>(part + i * p.parts.head_stride);
    for (int j = 0; j < 4; ++j) sum.at[j] += one.at[j];
  }
  T* out = static_cast<T*>(p.out.data) + start_of(p.out, batch, head) + row * p.out.row_stride + column;
  *reinterpret_cast<uint2*>(out) = {hopper::pair_of<T>(sum.at[0], sum.at[1]),
                                    hopper::pair_of<T>(sum.at[2], sum.at[3])};
}

__device__ inline void align_bias(const BiasParams& p) {
  std::int64_t index = thread_index();
  if (index >= p.vectors) return;
  const int key = kShiftElements * take(index, static_cast<int>(ceil_div(p.keys, kShiftElements)));
  const int row = take(index, p.rows);
  const int head = take(index, p.heads);
  const auto* from = static_cast<const std::uint16_t*>(p.from.data) +
                     start_of(p.from, static_cast<int>(index), head) + row * p.from.row_stride + key;
  Pack<std::uint16_t, kShiftElements> vector;
  for (int i = 0; i < kShiftElements; ++i) vector.at[i] = key + i < p.keys ? from[i] : 0;
  static_cast<decltype(vector)*>(p.to)[thread_index()] = vector;
}

}  // namespace detshim::attention_grad
