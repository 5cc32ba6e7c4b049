// The kernels of plane_sums, for any op.
#pragma once

#include <climits>

#include "replacements/primitives/fold.cuh"
#include "replacements/primitives/plane_sums.h"
#include "replacements/primitives/scaled_sum.h"

namespace detshim {

template <class Op>
inline constexpr bool kHasLoneTerms = requires { Op::kOftenLone; };

// A thread keeps to one plane, and takes every `lanes`-th of its steps or cells.
struct Seat {
  unsigned in_block;
  unsigned plane;
  unsigned lane;
  unsigned lanes;

  __device__ __forceinline__ explicit Seat(const PlaneSumsParams& p) : lanes(blockDim.x >> p.planes_log2) {
    in_block = p.interleaved ? threadIdx.x & ((1 << p.planes_log2) - 1) : threadIdx.x / lanes;
    lane = p.interleaved ? threadIdx.x >> p.planes_log2 : threadIdx.x & (lanes - 1);
    plane = p.first_plane + (blockIdx.x / p.parts << p.planes_log2) + in_block;
  }
};

// Calls visit(place, term) for the terms of some steps, where places count from the first of `cells`.
template <class T, class Op, class Plane, class Visit>
__device__ __forceinline__ void take_steps(const PlaneSumsParams& p, const Op& op, const Plane& plane,
                                           const unsigned (&steps)[Op::kReads], Cells cells,
                                           const Visit& visit) {
  decltype(op.template read<T>(plane, 0)) inputs[Op::kReads];
#pragma unroll
  for (int i = 0; i < Op::kReads; ++i) inputs[i] = op.template read<T>(plane, min(steps[i], p.end_step - 1));
#pragma unroll
  for (int i = 0; i < Op::kReads; ++i) {
    if (steps[i] >= p.end_step) continue;
    op.template spread<T>(inputs[i], cells, [&](int cell, Accumulator<T> term) {
      if (cells.holds(cell) && term != 0) visit(cell - cells.first, term);
    });
  }
}

template <class T, class Op, class Plane, class Visit>
__device__ __forceinline__ void for_each_term(const PlaneSumsParams& p, const Op& op, const Plane& plane,
                                              const Seat& seat, Cells cells, const Visit& visit) {
#pragma unroll 1
  for (unsigned step = p.first_step + seat.lane; step < p.end_step; step += Op::kReads * seat.lanes) {
    unsigned steps[Op::kReads];
    for (int i = 0; i < Op::kReads; ++i) steps[i] = step + i * seat.lanes;
    take_steps<T>(p, op, plane, steps, cells, visit);
  }
}

// The first step of the range at `index`. Neighbouring ranges go to different warps, since they suit the same
// tile.
__device__ __forceinline__ unsigned start_of_range(const PlaneSumsParams& p, unsigned index) {
  const unsigned thread = index % kRangesInRound;
  return p.first_step + (index - thread + thread % kWarp * (kRangesInRound / kWarp) + thread / kWarp) * kWarp;
}

__device__ __forceinline__ int warp_max(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(kAllLanes, value);
#else
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value = max(value, __shfl_xor_sync(kAllLanes, value, distance));
  return value;
#endif
}

template <class T, class Op>
__device__ __forceinline__ void survey_planes(const PlaneSumsParams& p, const Op& op) {
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) / kWarp * kRangesInWarp;
  const auto plane = op.plane(first / p.range_count * p.planes_alike);
  unsigned visits = 0;
#pragma unroll 2
  for (unsigned index = first; index < first + kRangesInWarp; ++index) {
    const unsigned step = start_of_range(p, index % p.range_count) + lane;
    CellRange range{INT_MAX, -1};
    const auto inputs = op.template read<T>(plane, min(step, p.end_step - 1));
    op.template spread<T>(inputs, p.cells, [&](int cell, Accumulator<T>) {
      if (step < p.end_step && p.cells.holds(cell)) range = {min(range.low, cell), max(range.high, cell)};
    });
    range = {-warp_max(-range.low), warp_max(range.high)};
    if (lane == 0) p.ranges[index] = range;
    if (p.visits && range.high >= 0) visits += (range.high - range.low) / p.tile;
  }
  if (lane == 0 && visits > 0) atomicAdd(p.visits, visits);
}

template <class T, class Op, class Plane, class Visit>
__device__ __forceinline__ void for_each_term_near(const PlaneSumsParams& p, const Op& op, const Plane& plane,
                                                   const Seat& seat, Cells cells, const Visit& visit) {
  const unsigned lane = threadIdx.x % kWarp;
  const CellRange* ranges = p.ranges + std::size_t{seat.plane / p.planes_alike} * p.range_count;
  // Most ranges are far from the tile, so the wait for them would be most of the work.
  constexpr unsigned kAtOnce = 8;
#pragma unroll 1
  for (unsigned first = threadIdx.x; first < p.range_count; first += kAtOnce * blockDim.x) {
    unsigned meets = 0;
#pragma unroll
    for (unsigned i = 0; i < kAtOnce; ++i) {
      const unsigned index = first + i * blockDim.x;
      const CellRange range = ranges[min(index, p.range_count - 1)];
      meets |= (index < p.range_count && cells.meets(range.low, range.high) ? 1U : 0U) << i;
    }
#pragma unroll 1
    for (unsigned index = first - lane; __any_sync(kAllLanes, meets != 0); index += blockDim.x, meets >>= 1) {
      for (unsigned near = __ballot_sync(kAllLanes, meets % 2 != 0); near != 0;) {
        unsigned steps[Op::kReads];
        for (unsigned& step : steps) {
          step = near ? start_of_range(p, index + __ffs(static_cast<int>(near)) - 1) + lane : p.end_step;
          near &= near - 1;
        }
        take_steps<T>(p, op, plane, steps, cells, visit);
      }
    }
  }
}

template <class A, class Word>
__device__ __forceinline__ void add_scaled(Word* low, Word* high, Word seen_high, A term) {
  using Scaled = ScaledSum<A>;
  if (!Scaled::is_finite(seen_high)) return void(atomicOr(low, Scaled::infinities(term)));
  const auto units = Scaled::units(term, seen_high);
  if (const Word carry = Scaled::carry(atomicAdd(low, static_cast<Word>(units)), units))
    atomicAdd(high, carry);
}

// Other threads add carries meanwhile, which leave the exponent alone.
template <class Word>
__device__ __forceinline__ Word read_high(const Word* high) {
  return *static_cast<const volatile Word*>(high);
}

template <class T, class A>
__device__ __forceinline__ void add_to_cell(const PlaneSumsParams& p, std::int64_t first_output,
                                            unsigned cell, A total) {
  fold_into<Sum>(Target<T>{p.out, p.outputs, first_output + cell * p.cell_stride}, Pack<A, 1>{{total}});
}

template <class T, class A>
__device__ __forceinline__ void fold_cell(const PlaneSumsParams& p, std::int64_t first_output, unsigned cell,
                                          ScaledSum<A> sum) {
  if (sum.high != 0) add_to_cell<T>(p, first_output, cell, sum.total());
}

// A lone finite term is its own sum, so a tile that has no others needs one pass. Returns whether this tile
// was such. If not, nothing was added, and the cells are marked for the pass that sums.
template <class T, class Word, class Pass>
__device__ __forceinline__ bool add_lone_terms(const PlaneSumsParams& p, std::int64_t first_output,
                                               const Seat& seat, Cells cells, Word* low, Word* high,
                                               const Pass& pass) {
  using A = Accumulator<T>;
  bool needs_sums = false;
  pass([&](unsigned place, A term) {
    const Word mark = ScaledSum<A>::mark(term);
    const bool is_first = atomicMax(high + place, mark) == 0;
    if (is_first) low[place] = same_bits<Word>(term);
    needs_sums |= !is_first || !ScaledSum<A>::is_finite(mark);
  });
  needs_sums = __syncthreads_or(needs_sums ? 1 : 0) != 0;
  for (unsigned place = seat.lane; place < cells.count; place += seat.lanes) {
    if (needs_sums) {
      low[place] = 0;
    } else if (low[place] != 0) {
      add_to_cell<T>(p, first_output, cells.first + place, same_bits<A>(low[place]));
    }
  }
  return !needs_sums;
}

template <class T, bool kIsSurveyed, class Op>
__device__ __forceinline__ void sum_planes_in_shared(const PlaneSumsParams& p, const Op& op) {
  using A = Accumulator<T>;
  using Word = ScaledSum<A>::Word;
  extern __shared__ uint4 plane_memory[];
  if (kIsSurveyed && p.visits && *p.visits > p.most_visits) return;
  const unsigned sums = p.tile << p.planes_log2;
  auto* const words = reinterpret_cast<Word*>(plane_memory);
  for (unsigned i = threadIdx.x; i < sums; i += blockDim.x) reinterpret_cast<ScaledSum<A>*>(words)[i] = {};

  const Seat seat(p);
  const bool has_plane = seat.plane < p.end_plane;
  const auto plane = op.plane(min(seat.plane, p.end_plane - 1));
  const unsigned first = blockIdx.x % p.parts * p.tile;
  const Cells cells{first, min(p.tile, p.cells.count - first)};
  Word* const low = words + seat.in_block * p.tile;
  Word* const high = low + sums;
  const auto pass = [&](const auto& visit) {
    __syncthreads();
    if constexpr (kIsSurveyed) {
      for_each_term_near<T>(p, op, plane, seat, cells, visit);
    } else if (has_plane) {
      for_each_term<T>(p, op, plane, seat, cells, visit);
    }
  };
  if (kIsSurveyed && kHasLoneTerms<Op> && p.end_step - p.first_step <= p.cells.count / 2) {
    if (add_lone_terms<T>(p, plane.out, seat, cells, low, high, pass)) return;
  } else {
    pass([&](unsigned place, A term) { atomicMax(high + place, ScaledSum<A>::mark(term)); });
  }
  pass([&](unsigned place, A term) { add_scaled(low + place, high + place, read_high(high + place), term); });
  __syncthreads();
  for (unsigned place = seat.lane; place < cells.count; place += seat.lanes)
    fold_cell<T>(p, plane.out, first + place, ScaledSum<A>{low[place], high[place]});
}

// The fold leaves the sums empty for the next planes.
template <class T, class Op>
__device__ __forceinline__ void sum_planes_in_scratch(const PlaneSumsParams& p, const Op& op) {
  using A = Accumulator<T>;
  using Scaled = ScaledSum<A>;
  Seat seat(p);
  if (seat.plane >= p.end_plane || (p.visits && *p.visits <= p.most_visits)) return;
  seat.lane += blockIdx.x % p.parts * seat.lanes;
  seat.lanes *= p.parts;
  const auto plane = op.plane(seat.plane);
  const std::size_t pitch = p.interleaved ? p.end_plane - p.first_plane : 1;
  Scaled* const sums =
      static_cast<Scaled*>(p.sums) + std::size_t{seat.plane - p.first_plane} * (p.interleaved ? 1 : p.tile);
  if (p.pass == PlanePass::fold) {
    constexpr int kReads = 4;
    for (unsigned start = seat.lane; start < p.cells.count; start += kReads * seat.lanes) {
      Scaled held[kReads];
      for (unsigned i = 0, place = start; i < kReads; ++i, place += seat.lanes)
        held[i] = place < p.cells.count ? sums[place * pitch] : Scaled{};
      for (unsigned i = 0, place = start; i < kReads; ++i, place += seat.lanes) {
        fold_cell<T>(p, plane.out, p.cells.first + place, held[i]);
        if (held[i].high != 0) sums[place * pitch] = {};
      }
    }
    return;
  }
  for_each_term<T>(p, op, plane, seat, p.cells, [&](unsigned place, A term) {
    Scaled* const sum = sums + place * pitch;
    if (p.pass == PlanePass::mark) return void(atomicMax(&sum->high, Scaled::mark(term)));
    // A stale copy will do, and the cache saves a trip.
    const auto high = __ldca(&sum->high);
    // Two words of 32 bits carry by themselves, with no wait for the old value.
    if (sizeof(A) == 4 && Scaled::is_finite(high))
      return void(atomicAdd(reinterpret_cast<unsigned long long*>(sum), Scaled::units(term, high)));
    add_scaled(&sum->low, &sum->high, high, term);
  });
}

#define DETSHIM_PLANE_SUM_KERNEL(name, Op, ...)                                                  \
  extern "C" __global__ void __launch_bounds__(kMostPlaneThreads)                                \
      detshim_##name(const __grid_constant__ PlaneSumsParams p, const __grid_constant__ Op op) { \
    __VA_ARGS__(p, op);                                                                          \
  }

#define DETSHIM_PLANE_SUM_KERNELS(name, Op, T)                                              \
  DETSHIM_PLANE_SUM_KERNEL(name##_##T##_shared, Op, sum_planes_in_shared<T, false>)         \
  DETSHIM_PLANE_SUM_KERNEL(name##_##T##_survey, Op, survey_planes<T>)                       \
  DETSHIM_PLANE_SUM_KERNEL(name##_##T##_surveyed_shared, Op, sum_planes_in_shared<T, true>) \
  DETSHIM_PLANE_SUM_KERNEL(name##_##T##_scratch, Op, sum_planes_in_scratch<T>)

}  // namespace detshim
