// A warp's products take the heads of a group together, so that keys and values are read once. Those go from
// memory straight into the products' registers: a sum over columns may take them in any fixed order.
#include "replacements/primitives/attention_decoding.h"
#include "replacements/primitives/hopper.cuh"

namespace detshim::attention_decoding {
namespace {

using attention_grad::Rows;

using Vector = Pack<unsigned, 4>;  // eight columns

// Of 16 x 16 and 16 x 8.
template <class T>
__device__ void add_product(float (&sums)[4], Vector left, unsigned right_low, unsigned right_high) {
#define DETSHIM_SMALL_PRODUCT(type)                                                                  \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                          \
               : "r"(left.at[0]), "r"(left.at[1]), "r"(left.at[2]), "r"(left.at[3]), "r"(right_low), \
                 "r"(right_high))
  if constexpr (std::is_same_v<T, f16>) {
    DETSHIM_SMALL_PRODUCT("f16");
  } else {
    DETSHIM_SMALL_PRODUCT("bf16");
  }
#undef DETSHIM_SMALL_PRODUCT
}

template <class T>
__device__ T* head_of(const Rows& rows, int batch, int head) {
  return static_cast<T*>(rows.data) + batch * rows.batch_stride + head * rows.head_stride;
}

// Not a load of constants, which the compiler would put off past a barrier.
__device__ Vector vector_or_zeros(bool exists, const void* place) {
  Vector vector{};
  auto& [a, b, c, d] = vector.at;
  if (exists) {
    asm volatile("ld.global.L1::no_allocate.L2::128B.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                 : "l"(place));
  }
  return vector;
}

// 0 for a hidden key, even if all are hidden.
__device__ float weight_of(float score, float greatest) {
  return score == -INFINITY ? 0 : __expf(score - greatest);
}

// One column of a Part.
struct Column {
  float greatest, total, sum;
};

template <int kMost, class ColumnAt>
__device__ Column merged(int count, const ColumnAt& column_at) {
  Column all{-INFINITY, 0, 0};
  Column each[kMost];
  for (int i = 0; i < kMost; ++i) each[i] = i < count ? column_at(i) : all;
  for (const Column& one : each) all.greatest = fmaxf(all.greatest, one.greatest);
  for (const Column& one : each) {
    const float weight = weight_of(one.greatest, all.greatest);
    all.total = __fmaf_rn(one.total, weight, all.total);
    all.sum = __fmaf_rn(one.sum, weight, all.sum);
  }
  return all;
}

template <class T>
__device__ void finish(const Job& job, int batch, int head, int column, Column all) {
  head_of<T>(job.output, batch, head)[column] = static_cast<T>(all.total == 0 ? 0 : all.sum / all.total);
  if (column == 0 && job.log_sums.data)
    *head_of<float>(job.log_sums, batch, head) = all.greatest + logf(all.total);
}

// A lane's share of a warp's work. It has the scores of the head `row` for the keys that `quarter` picks, and
// the sums of the columns that `row` picks for the two heads that `quarter` does.
template <class T, int kWidth>
struct Lane {
  static constexpr int kKeyVectors = kWidth / 32;
  static constexpr int kValueVectors = kWidth / 64;

  const Job& job;
  const T* keys;
  const T* values;
  const T* bias;
  int row = threadIdx.x % kWarp / 4;
  int quarter = threadIdx.x % 4;
  Vector query[kKeyVectors]{};
  float greatest = -INFINITY;
  float total = 0;
  float sums[kValueVectors][4][4]{};  // [vector][pair of columns][column, head]

  __device__ int key_column(int vector) const { return 32 * vector + 8 * quarter; }
  __device__ int own_key(int first, int i) const { return first + 2 * quarter + i % 2 + i / 2 * 8; }

  __device__ void step(int first, int end) {
    Vector key[2][kKeyVectors];
    Vector value[4][kValueVectors];
    float scores[2][4]{};  // the last two are of rows that no head fills
    float biases[4];
    for (int half = 0; half < 2; ++half) {
      const int at = first + 8 * half + row;
      for (int v = 0; v < kKeyVectors; ++v) {
        key[half][v] = vector_or_zeros(at < end && key_column(v) < job.width,
                                       keys + at * job.keys.row_stride + key_column(v));
      }
    }
    for (int i = 0; i < 4; ++i) {
      const int at = own_key(first, i);
      for (int v = 0; v < kValueVectors; ++v) {
        const int column = 64 * v + 8 * row;
        value[i][v] = vector_or_zeros(at < end && column < job.value_width,
                                      values + at * job.values.row_stride + column);
      }
      biases[i] = at >= end ? -INFINITY : bias ? static_cast<float>(bias[at]) : 0;
    }
    // So that the values are on their way while the keys are waited for.
    __syncwarp();

    const float before = greatest;
    for (int half = 0; half < 2; ++half) {
      for (int v = 0; v < kKeyVectors; ++v) {
        for (int i = 0; i < 4; i += 2)
          add_product<T>(scores[half], {{query[v].at[i], 0, query[v].at[i + 1], 0}}, key[half][v].at[i],
                         key[half][v].at[i + 1]);
      }
      for (int i = 0; i < 2; ++i) {
        scores[half][i] = __fmaf_rn(scores[half][i], job.scale, biases[2 * half + i]);
        greatest = fmaxf(greatest, scores[half][i]);
      }
    }
    for (int lanes = 1; lanes < 4; lanes *= 2)
      greatest = fmaxf(greatest, __shfl_xor_sync(kAllLanes, greatest, lanes));
    const float fading = weight_of(before, greatest);
    total = __fmul_rn(total, fading);
    unsigned weights[2];
    for (int half = 0; half < 2; ++half) {
      const float even = weight_of(scores[half][0], greatest);
      const float odd = weight_of(scores[half][1], greatest);
      total = __fadd_rn(total, __fadd_rn(even, odd));
      weights[half] = hopper::pair_of<T>(even, odd);
    }
    const float fadings[] = {__shfl_sync(kAllLanes, fading, 8 * quarter),
                             __shfl_sync(kAllLanes, fading, 8 * quarter + 4)};
    for (int v = 0; v < kValueVectors; ++v) {
      for (int pair = 0; pair < 4; ++pair) {
        Vector transposed;
        for (int i = 0; i < 4; ++i) {
          transposed.at[i] = __byte_perm(value[i / 2 * 2][v].at[pair], value[i / 2 * 2 + 1][v].at[pair],
                                         i % 2 == 0 ? 0x5410 : 0x7632);
          sums[v][pair][i] *= fadings[i % 2];
        }
        add_product<T>(sums[v][pair], transposed, weights[0], weights[1]);
      }
    }
  }

  __device__ void store(Part (&heads)[kHeadsInBlock]) {
    for (int lanes = 1; lanes < 4; lanes *= 2) total += __shfl_xor_sync(kAllLanes, total, lanes);
    if (quarter == 0) heads[row].greatest = greatest, heads[row].total = total;
    for (int v = 0; v < kValueVectors; ++v) {
      for (int i = 0; i < 16; ++i)
        heads[2 * quarter + i % 2].sums[64 * v + 8 * row + i / 2] = sums[v][i / 4][i % 4];
    }
  }
};

__device__ Column column_of(const Part& part, int column) {
  return {part.greatest, part.total, part.sums[column]};
}

__device__ Part* parts_of(const Params& p, int batch, int head) {
  return static_cast<Part*>(p.job.workspace) + (std::int64_t{batch} * p.job.heads + head) * p.parts;
}

template <class T, int kWidth>
__device__ void decode_part(const Params& p) {
  __shared__ Part of_warps[kWarpsInBlock][kHeadsInBlock];
  const Job& job = p.job;
  // Neighbouring blocks read neighbouring heads, which some layouts keep together.
  const int tile = blockIdx.x % p.tiles;
  const int key_heads = job.heads / job.group;
  const int key_head = blockIdx.x / p.tiles % key_heads;
  const int part = blockIdx.x / p.tiles / key_heads % p.parts;
  const int batch = blockIdx.x / p.tiles / key_heads / p.parts;
  const int first_head = key_head * job.group + tile * kHeadsInBlock;
  const int heads = min(job.group - tile * kHeadsInBlock, kHeadsInBlock);
  const int warp = threadIdx.x / kWarp;

  // Rows past the group repeat its last head.
  const int own = first_head + min(static_cast<int>(threadIdx.x % kWarp / 4), heads - 1);
  Lane<T, kWidth> lane{job, head_of<T>(job.keys, batch, key_head), head_of<T>(job.values, batch, key_head),
                       job.bias.data ? head_of<T>(job.bias, batch, own) : nullptr};
  for (int v = 0; v < lane.kKeyVectors; ++v) {
    lane.query[v] = vector_or_zeros(lane.key_column(v) < job.width,
                                    head_of<T>(job.queries, batch, own) + lane.key_column(v));
  }
  const int end = min((part + 1) * p.keys_in_part, job.key_lengths.most);
  for (int first = part * p.keys_in_part + warp * kKeysInStep; first < end;
       first += kWarpsInBlock * kKeysInStep)
    lane.step(first, end);
  lane.store(of_warps[warp]);
  __syncthreads();

  const int column = threadIdx.x;
  for (int row = 0; row < heads && column < job.value_width; ++row) {
    const Column all =
        merged<kWarpsInBlock>(kWarpsInBlock, [&](int i) { return column_of(of_warps[i][row], column); });
    if (p.parts == 1) {
      finish<T>(job, batch, first_head + row, column, all);
      continue;
    }
    Part& out = parts_of(p, batch, first_head + row)[part];
    if (column == 0) out.greatest = all.greatest, out.total = all.total;
    out.sums[column] = all.sum;
  }
}

template <class T>
__device__ void merge_parts(const Params& p) {
  __shared__ Column of_turns[kPartsInTurn][kWidest];
  const int batch = blockIdx.x / p.job.heads;
  const int head = blockIdx.x % p.job.heads;
  const int turn = threadIdx.x / kWidest;
  const int column = threadIdx.x % kWidest;
  const bool exists = column < p.job.value_width;
  const Part* parts = parts_of(p, batch, head) + turn * kPartsInTurn;
  of_turns[turn][column] = merged<kPartsInTurn>(exists ? p.parts - turn * kPartsInTurn : 0,
                                                [&](int i) { return column_of(parts[i], column); });
  __syncthreads();
  if (turn != 0 || !exists) return;
  finish<T>(p.job, batch, head, column,
            merged<kPartsInTurn>(blockDim.x / kWidest, [&](int i) { return of_turns[i][column]; }));
}

}  // namespace

static_assert(kWarpsInBlock * kWarp == kWidest);

#define DETSHIM_DECODING_KERNEL(T, width)                               \
  extern "C" __global__ void __launch_bounds__(kWarpsInBlock* kWarp, 3) \
      detshim_decode_##T##_##width(const __grid_constant__ Params p) {  \
    decode_part<T, width>(p);                                           \
  }
#define DETSHIM_DECODING_KERNELS(T)                                   \
  DETSHIM_DECODING_KERNEL(T, 64)                                      \
  DETSHIM_DECODING_KERNEL(T, 128)                                     \
  extern "C" __global__ void __launch_bounds__(kPartsInTurn* kWidest) \
      detshim_decode_##T##_merge(const __grid_constant__ Params p) {  \
    merge_parts<T>(p);                                                \
  }
DETSHIM_DECODING_KERNELS(f16)
DETSHIM_DECODING_KERNELS(bf16)

}  // namespace detshim::attention_decoding
