// A block has one warpgroup that loads, and two that each work on 64 held rows. While one of those takes
// exponentials, the other keeps the tensor cores busy.
#include <numbers>

#include "replacements/primitives/attention_passes.cuh"
#include "replacements/primitives/attention_tiles.cuh"

namespace detshim::attention_grad {
namespace {

using namespace hopper;

constexpr float kLog2E = std::numbers::log2e_v<float>;
constexpr int kWorkingWarps = 8;

// A query's log sum, as weight() takes it, and its dot. A query that sees no key gets weights of 0.
template <class Block>
struct Statistics {
  const float* log_sums;
  const float* dots;

  __device__ Statistics(const Job& job, int batch, int head)
      : log_sums(static_cast<const float*>(job.log_sums.data) + start_of(job.log_sums, batch, head)),
        dots(static_cast<const float*>(job.dots.data) + start_of(job.dots, batch, head)) {}

  __device__ float2 of(const Job& job, int query, int length) const {
    if (query >= length) return {INFINITY, 0};
    const float log_sum = log_sums[query * job.log_sums.row_stride];
    return {log_sum == -INFINITY ? INFINITY : log_sum * (Block::kHasBias ? 1 : kLog2E),
            dots[query * job.dots.row_stride]};
  }
};

// A bias may be the lowest float, so the log sum is taken off first. Its rounding is then larger than any
// exponent, and a weight above 1 would overflow.
template <class Block>
__device__ float weight(float score, float scale, float bias, float log_sum) {
  float exponent = 0;
  if constexpr (Block::kHasBias) {
    exponent = __fmul_rn(__fsub_rn(__fmaf_rn(score, scale, bias), log_sum), kLog2E);
    asm("min.NaN.f32 %0, %0, 0f00000000;" : "+f"(exponent));
  } else {
    exponent = __fmaf_rn(score, scale, -log_sum);
  }
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
  return exponent;
}

// The queries and the upstream gradient, or the keys and the values, of one batch entry.
template <class Block, bool kIsKeys>
struct Source {
  int first_row;
  int shifts[2];  // NOLINT(*-default-member-init): they follow the arguments

  __device__ Source(const Job& job, int batch, int length)
      : first_row(kMappedRows - length),
        shifts{shift(kIsKeys ? job.keys : job.queries, batch, length),
               shift(kIsKeys ? job.values : job.upstream, batch, length)} {}

  static __device__ int shift(const Rows& rows, int batch, int length) {
    const std::int64_t end =
        start_of(rows, batch) + length * (rows.row_stride ? rows.row_stride : kShiftElements);
    // The host cannot know where packed sequences start.
    if (end % kShiftElements != 0 || end / kShiftElements > INT32_MAX) __trap();
    return static_cast<int>(end / kShiftElements);
  }

  template <int kRows>
  __device__ void copy(const Params& p, unsigned to, Barrier done, int row, int query_head) const {
    const int head = kIsKeys ? query_head / p.job.group : query_head;
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const CUtensorMap& map = kIsKeys ? (which ? p.values : p.keys) : (which ? p.upstream : p.queries);
#pragma unroll
      for (int column = 0; column < Block::kWidth; column += kBox) {
#pragma unroll
        for (int i = 0; i < kRows; i += kBox, to += Block::kBoxBytes)
          copy_box(to, map, done, column, first_row + row + i, head, shifts[which], kMappedRows);
      }
    }
  }
};

template <class Block>
__device__ void load_tiles(const Block& block) {
  const Params& p = block.params;
  const Rows& bias = p.job.bias;
  const int bias_bytes = !Block::kHasBias ? 0 : 2 * (bias.row_stride ? Block::kBoxBytes : Block::kRowBytes);
  typename Block::Turn turn;
  unsigned held_parity = 0;
  for (int index = block.first_tile(); index < block.tiles_end(); ++index) {
    const typename Block::Tile tile(p.job, block.share(), index);
    const Source<Block, !Block::kHoldsKeys> source(p.job, tile.batch, tile.streamed_length);
    const int first_head = tile.head * block.heads_in_tile();
    for (int head = first_head; head < first_head + block.heads_in_tile(); ++head) {
      for (int row = tile.begin; row < tile.end; row += Block::kStreamedRows, turn.advance()) {
        const Barrier filled = block.filled(turn.stage);
        block.freed(turn.stage).wait(turn.parity ^ 1);
        filled.arrive_and_expect(2 * Block::kStreamedBytes + bias_bytes);
        source.template copy<Block::kStreamedRows>(p, block.streamed(turn, 0), filled, row, head);
        for (int half = 0; Block::kHasBias && half < 2; ++half) {
          const int held = tile.first_row + half * kBox;
          copy_box(block.bias(turn, half), p.bias, filled, Block::kHoldsKeys ? held : row,
                   bias.row_stride ? (Block::kHoldsKeys ? row : held) : 0, bias.head_stride ? head : 0,
                   bias.batch_stride ? tile.batch : 0, 0);
        }
        if (head != first_head || row != tile.begin) continue;
        // Only now, because the tile before still needs its held rows.
        block.freed(Block::kStages).wait(held_parity ^= 1);
        block.filled(Block::kStages).arrive_and_expect(2 * Block::kHeldBytes);
        Source<Block, Block::kHoldsKeys>(p.job, tile.batch, tile.held_length)
            .template copy<kHeldRows>(p, block.held(0), block.filled(Block::kStages), tile.first_row, head);
      }
    }
  }
}

// Two warps do this.
template <class Block>
__device__ void load_statistics(const Block& block, int thread) {
  constexpr int kThreadsForIt = 64;
  constexpr int kEach = Block::kStreamedRows / kThreadsForIt;
  const Job& job = block.params.job;
  typename Block::Turn turn;
  for (int index = block.first_tile(); index < block.tiles_end(); ++index) {
    const typename Block::Tile tile(job, block.share(), index);
    for (int head = 0; head < block.heads_in_tile(); ++head) {
      const Statistics<Block> statistics(job, tile.batch, tile.head * block.heads_in_tile() + head);
      for (int row = tile.begin; row < tile.end; row += Block::kStreamedRows, turn.advance()) {
        float2 own[kEach];
        for (int i = 0; i < kEach; ++i)
          own[i] = statistics.of(job, row + thread + i * kThreadsForIt, tile.streamed_length);
        block.freed(turn.stage).wait(turn.parity ^ 1);
        for (int i = 0; i < kEach; ++i) {
          float* to = &block.statistics(turn)[(thread + i * kThreadsForIt) / 2].x + thread % 2;
          to[0] = own[i].x;
          to[2] = own[i].y;
        }
        __syncwarp();
        if (thread % 32 == 0) block.filled(turn.stage).arrive();
      }
    }
  }
}

// held times the transpose of streamed
template <class Block, int N>
__device__ void start_scores(float (&scores)[N], unsigned held, unsigned streamed) {
  const std::uint64_t a = matrix_at(held, 16);
  const std::uint64_t b = matrix_at(streamed, 16);
  times_transposed<typename Block::T, 0>(scores, a, b);
#pragma unroll
  for (int k = 16; k < Block::kWidth; k += 16) {
    const auto offset = [k](int rows) { return (k / kBox * rows * Block::kRowBytes + k % kBox * 2) / 16; };
    times_transposed<typename Block::T, 1>(scores, a + offset(kHeldRows), b + offset(Block::kStreamedRows));
  }
  end_group();
}

template <class Block, int N, int kPairs>
__device__ void start_adding(float (&sums)[N], const unsigned (&pairs)[kPairs], unsigned streamed) {
  const std::uint64_t b = matrix_at(streamed, Block::kStreamedRows * Block::kRowBytes);
#pragma unroll
  for (int step = 0; step < kPairs / 4; ++step)
    add_product<typename Block::T>(sums, pairs + 4 * step, b + step * Block::kRowBytes);
}

template <class Block, int N>
__device__ void store(const Block& block, const typename Block::Tile& tile, const Rows& to, int width,
                      const float (&sums)[N], float scale, int own_row) {
  const int lane = threadIdx.x % 4;
  const std::int64_t start = start_of(to, tile.batch, tile.head);
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const int row = tile.first_row + own_row + 8 * r;
    const std::int64_t at = start + row * to.row_stride;
    const int columns = row < tile.held_length ? width : 0;
    const auto value = [&](int j, int c) { return __fmul_rn(sums[4 * j + 2 * r + c], scale); };
    if (Block::kHoldsKeys && block.params.writes_parts) {
      auto* out = reinterpret_cast<float2*>(static_cast<float*>(to.data) + at) + lane;
#pragma unroll
      for (int j = 0; j < N / 4; ++j) {
        if (8 * j < columns) out[4 * j] = {value(j, 0), value(j, 1)};
      }
      continue;
    }
    // Neighbours swap a pair, so that a store fills whole sectors.
    const bool is_odd = lane % 2 == 1;
    auto* out = reinterpret_cast<uint2*>(static_cast<std::uint16_t*>(to.data) + at) + lane % 2 * 2 + lane / 2;
#pragma unroll
    for (int j = 0; j < N / 4; j += 2) {
      const unsigned first = pair_of<typename Block::T>(value(j, 0), value(j, 1));
      const unsigned second = pair_of<typename Block::T>(value(j + 1, 0), value(j + 1, 1));
      const unsigned other = __shfl_xor_sync(kAllLanes, is_odd ? first : second, 1);
      if (8 * (j + is_odd) < columns) out[2 * j] = is_odd ? uint2{other, second} : uint2{first, other};
    }
  }
}

// A lane holds the same places of each 16 by 8 block here as there.
template <class Block, int N>
__device__ void store_for_flash(const Job& job, const typename Block::Tile& tile, const float (&sums)[N],
                                int warp) {
  const int row = tile.first_row + 16 * warp;
  if (row >= tile.held_length) return;
  // All three are powers of two.
  const int row_bits = __ffs(job.flash_tile.rows) - 1;
  const int down_bits = __ffs(job.flash_tile.warps_along_rows) - 1;
  const int across_bits = 3 - down_bits;
  const auto low = [](int value, int bits) { return value & ((1 << bits) - 1); };
  const int block_row = low(row, row_bits) / 16;
  const Rows& to = job.query_gradient;
  float* out = static_cast<float*>(to.data) + start_of(to, tile.batch, tile.head) +
               (row >> row_bits << row_bits) * to.row_stride + threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (i / 4 * 8 >= job.flash_tile.width) break;
    const int its_warp = low(block_row, down_bits) + (low(i / 4, across_bits) << down_bits);
    const int its_register =
        i % 4 + 4 * ((block_row >> down_bits) + (i / 4 >> across_bits << (row_bits - 4 - down_bits)));
    out[(its_warp + 8 * low(its_register, row_bits - 3)) * to.row_stride +
        32 * (its_register >> (row_bits - 3))] = sums[i];
  }
}

// The bias of a thread's scores 8 * step and the next seven.
template <class Block>
__device__ uint4 load_bias(const Block& block, unsigned box, int warp, int step) {
  const int lane = threadIdx.x % 32;
  int query = Block::kHoldsKeys ? 16 * step + lane / 16 * 8 + lane % 8 : 16 * warp + lane % 16;
  if (block.params.job.bias.row_stride == 0) query = 0;
  const int chunk = Block::kHoldsKeys ? 2 * warp + lane / 8 % 2 : 2 * step + lane / 16;
  return load_blocks<Block::kHoldsKeys>(box + query * Block::kRowBytes + 16 * (chunk ^ query % 8));
}

// `warp` counts from the first working one.
template <class Block>
__device__ void work(const Block& block, int warp) {
  using T = Block::T;
  constexpr bool kHoldsKeys = Block::kHoldsKeys;
  constexpr int kScores = Block::kStreamedRows / 2;
  const Job& job = block.params.job;
  const int lane = threadIdx.x % 32;
  const int own_row = 16 * warp + lane / 4;
  const unsigned own_half = warp / 4 * Block::kBoxBytes;
  const float scale = job.scale * (Block::kHasBias ? 1 : kLog2E);
  typename Block::Turn turn;
  unsigned held_parity = 1;
  for (int index = block.first_tile(); index < block.tiles_end(); ++index) {
    const typename Block::Tile tile(job, block.share(), index);
    if (tile.first_row >= tile.held_length) continue;
    float sums[Block::kWidth / 2] = {};
    float value_sums[kHoldsKeys ? Block::kWidth / 2 : 1] = {};
    float2 own[2] = {};
    for (int r = 0; !kHoldsKeys && r < 2; ++r) {
      own[r] = Statistics<Block>(job, tile.batch, tile.head)
                   .of(job, tile.first_row + own_row + 8 * r, tile.held_length);
    }
    // What the warp's first row sees.
    const int from = tile.first_row + 16 * warp + tile.from;
    const int to = tile.first_row + 16 * warp + tile.to;
    if (tile.begin < tile.end) block.filled(Block::kStages).wait(held_parity ^= 1);

    for (int heads_left = block.heads_in_tile(); heads_left > 0; --heads_left) {
      for (int row = tile.begin; row < tile.end; row += Block::kStreamedRows, turn.advance()) {
        float weights[kScores];
        float slopes[kScores];
        block.filled(turn.stage).wait(turn.parity);
        begin_products();
        // Adding this 0 keeps the compiler from spending registers on every step's address.
        const unsigned half = own_half + (turn.stage >> 8 << 4);
        start_scores<Block>(weights, block.held(0) + half, block.streamed(turn, 0));
        start_scores<Block>(slopes, block.held(1) + half, block.streamed(turn, 1));
        const auto* statistics = reinterpret_cast<const float2*>(block.statistics(turn) + lane % 4);

        wait_for_groups<1>();
        pin(weights);
#pragma unroll
        for (int step = 0; step < kScores / 8; ++step) {
          const uint4 bias =
              Block::kHasBias ? load_bias(block, block.bias(turn, warp / 4), warp % 4, step) : uint4{};
          const unsigned biases[] = {bias.x, bias.y, bias.z, bias.w};
#pragma unroll
          for (int pair = 0; pair < 4; ++pair) {
            const int i = 8 * step + 2 * pair;
            const float2 log_sums =
                kHoldsKeys ? statistics[i / 4 * 8] : float2{own[pair % 2].x, own[pair % 2].x};
            weights[i] = weight<Block>(weights[i], scale, half_of<T>(biases[pair], 0), log_sums.x);
            weights[i + 1] = weight<Block>(weights[i + 1], scale, half_of<T>(biases[pair], 1), log_sums.y);
          }
        }
        if (row < from + 15 || row + Block::kStreamedRows > min(to + 1, tile.streamed_length)) {
#pragma unroll
          for (int r = 0; r < 2; ++r) {
            const int first = from + lane / 4 + 8 * r - row - lane % 4 * 2;
            const int last = min(to + lane / 4 + 8 * r, tile.streamed_length - 1) - row - lane % 4 * 2;
#pragma unroll
            for (int i = 0; i < kScores / 2; ++i) {
              const int column = i / 2 * 8 + i % 2;
              if (column < first || column > last) weights[i / 2 * 4 + 2 * r + i % 2] = 0;
            }
          }
        }
        pin(weights);

        wait_for_groups<0>();
        pin(slopes);
        if (lane == 0 && heads_left == 1 && row + Block::kStreamedRows >= tile.end)
          block.freed(Block::kStages).arrive();
        unsigned weight_pairs[kScores / 2];
        unsigned slope_pairs[kScores / 2];
#pragma unroll
        for (int i = 0; i < kScores; i += 2) {
          const float2 dots =
              kHoldsKeys ? statistics[i / 4 * 8 + 1] : float2{own[i / 2 % 2].y, own[i / 2 % 2].y};
          slope_pairs[i / 2] = pair_of<T>(__fmul_rn(weights[i], slopes[i] - dots.x),
                                          __fmul_rn(weights[i + 1], slopes[i + 1] - dots.y));
          weight_pairs[i / 2] = pair_of<T>(weights[i], weights[i + 1]);
        }
        pin(slope_pairs);
        pin(sums);
        if constexpr (kHoldsKeys) pin(weight_pairs), pin(value_sums);
        begin_products();
        if constexpr (kHoldsKeys) start_adding<Block>(value_sums, weight_pairs, block.streamed(turn, 1));
        start_adding<Block>(sums, slope_pairs, block.streamed(turn, 0));
        end_group();
        wait_for_groups<0>();
        pin(sums);
        if constexpr (kHoldsKeys) pin(value_sums);
        if (lane == 0) block.freed(turn.stage).arrive();
      }
    }
    if (!kHoldsKeys && !Block::kHasBias && job.flash_tile.rows > 0) {
      store_for_flash<Block>(job, tile, sums, warp);
      continue;
    }
    store(block, tile, kHoldsKeys ? job.key_gradient : job.query_gradient, job.width, sums, job.scale,
          own_row);
    if constexpr (kHoldsKeys) store(block, tile, job.value_gradient, job.value_width, value_sums, 1, own_row);
  }
}

template <class Block>
__device__ void start_barriers(const Block& block) {
  for (int stage = 0; stage <= Block::kStages; ++stage) {
    block.filled(stage).start(Block::kHoldsKeys && stage < Block::kStages ? 3 : 1);
    block.freed(stage).start(kWorkingWarps);
  }
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

template <class T, int kWidth, bool kHasBias>
__device__ void gradients(const Params& p) {
  // The swizzle repeats after this many bytes.
  extern __shared__ __align__(1024) char tiles[];
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(tiles));
  const int block = static_cast<int>(blockIdx.x);
  const bool holds_keys = block < p.key_share.blocks;
  const Tiling<T, kWidth, kHasBias, true> for_keys{p, tiles, address, block};
  const Tiling<T, kWidth, kHasBias, false> for_queries{p, tiles, address, block - p.key_share.blocks};
  if (threadIdx.x == 0) holds_keys ? start_barriers(for_keys) : start_barriers(for_queries);
  __syncthreads();

  // The shuffle tells the compiler that a warp agrees on it.
  const int warp = __shfl_sync(kAllLanes, static_cast<int>(threadIdx.x / 32), 0);
  if (warp < 4) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == 0) holds_keys ? load_tiles(for_keys) : load_tiles(for_queries);
    if (warp >= 2 && holds_keys) load_statistics(for_keys, static_cast<int>(threadIdx.x) - 64);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    holds_keys ? work(for_keys, warp - 4) : work(for_queries, warp - 4);
  }
}

}  // namespace

#define DETSHIM_ATTENTION_KERNEL(name, ...)                                      \
  extern "C" __global__ void __launch_bounds__(kThreads, 1)                      \
      detshim_attention_grad_##name##_shared(const __grid_constant__ Params p) { \
    gradients<__VA_ARGS__>(p);                                                   \
  }
#define DETSHIM_ATTENTION_KERNELS(T)                                       \
  DETSHIM_ATTENTION_KERNEL(T##_64_plain, T, 64, false)                     \
  DETSHIM_ATTENTION_KERNEL(T##_128_plain, T, 128, false)                   \
  DETSHIM_ATTENTION_KERNEL(T##_64_biased, T, 64, true)                     \
  DETSHIM_ATTENTION_KERNEL(T##_128_biased, T, 128, true)                   \
  extern "C" __global__ void __launch_bounds__(kSmallThreads)              \
      detshim_attention_dots_##T(const __grid_constant__ Job job) {        \
    dots<T>(job);                                                          \
  }                                                                        \
  extern "C" __global__ void __launch_bounds__(kSmallThreads)              \
      detshim_attention_heads_##T(const __grid_constant__ PartsParams p) { \
    add_parts<T>(p);                                                       \
  }
DETSHIM_ATTENTION_KERNELS(f16)
DETSHIM_ATTENTION_KERNELS(bf16)

extern "C" __global__ void __launch_bounds__(kSmallThreads)
    detshim_attention_bias(const __grid_constant__ BiasParams p) {
  align_bias(p);
}

}  // namespace detshim::attention_grad
