// The heads of a group are the rows of a warp's products, so that keys and values are read once. They go from
// memory straight into the products' registers: a sum over columns may take those in any fixed order.
#include "replacements/primitives/attention_decoding.h"
#include "replacements/primitives/attention_tiles.cuh"

namespace detshim::attention_decoding {
namespace {

using attention_grad::Rows;
using attention_grad::start_of;

using Vector = Pack<unsigned, 4>;  // eight columns

// A 16 x 8 x 16 product whose last eight rows are zero.
template <class T>
__device__ void add_product(float (&sums)[2], unsigned a_low, unsigned a_high, unsigned b_low,
                            unsigned b_high) {
#define DETSHIM_SMALL_PRODUCT(type)                                                       \
  asm("{\n.reg .f32 unused<2>;\nmma.sync.aligned.m16n8k16.row.col.f32." type "." type     \
      ".f32 {%0, %1, unused0, unused1}, {%2, %6, %3, %6}, {%4, %5}, {%0, %1, %7, %7};\n}" \
      : "+f"(sums[0]), "+f"(sums[1])                                                      \
      : "r"(a_low), "r"(a_high), "r"(b_low), "r"(b_high), "r"(0), "f"(0.0F))
  if constexpr (std::is_same_v<T, f16>) {
    DETSHIM_SMALL_PRODUCT("f16");
  } else {
    DETSHIM_SMALL_PRODUCT("bf16");
  }
#undef DETSHIM_SMALL_PRODUCT
}

template <class T>
__device__ T* head_of(const Rows& rows, int batch, int head) {
  return static_cast<T*>(rows.data) + start_of(rows, batch, head);
}

__device__ Vector vector_or_zeros(bool exists, const void* place) {
  return exists ? load_pack<4>(static_cast<const unsigned*>(place)) : Vector{};
}

// 0 for a hidden key, even if all are hidden.
__device__ float weight_of(float score, float greatest) {
  return score == -INFINITY ? 0 : __expf(score - greatest);
}

// One column of a Part.
struct Column {
  float greatest = -INFINITY;
  float total = 0;
  float sum = 0;
};

template <int kMost, class ColumnAt>
__device__ Column merged(int count, const ColumnAt& column_at) {
  Column each[kMost];
  Column all;
  for (int i = 0; i < kMost; ++i) {
    if (i < count) each[i] = column_at(i);
  }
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

// What four lanes hold of one head. Lane l has head l / 4, and the keys and columns that l % 4 picks.
template <class T, int kWidth>
struct Head {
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
  float sums[kValueVectors][8][2]{};

  __device__ int key_column(int vector) const { return 32 * vector + 8 * quarter; }
  __device__ int own_key(int first, int i) const { return first + 2 * quarter + i % 2 + i / 2 * 8; }

  __device__ void step(int first, int end) {
    Vector key[2][kKeyVectors];
    Vector value[4][kValueVectors];
    float scores[2][2]{};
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

    const float before = greatest;
    for (int half = 0; half < 2; ++half) {
      for (int v = 0; v < kKeyVectors; ++v) {
        for (int i = 0; i < 4; i += 2)
          add_product<T>(scores[half], query[v].at[i], query[v].at[i + 1], key[half][v].at[i],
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
    for (int v = 0; v < kValueVectors; ++v) {
      for (int i = 0; i < 8; ++i) {
        const auto of_keys = [&](int even) {
          return __byte_perm(value[even][v].at[i / 2], value[even + 1][v].at[i / 2],
                             i % 2 == 0 ? 0x5410 : 0x7632);
        };
        for (float& sum : sums[v][i]) sum *= fading;
        add_product<T>(sums[v][i], weights[0], weights[1], of_keys(0), of_keys(2));
      }
    }
  }

  __device__ void store(Part& part) {
    for (int lanes = 1; lanes < 4; lanes *= 2) total += __shfl_xor_sync(kAllLanes, total, lanes);
    if (quarter == 0) part.greatest = greatest, part.total = total;
    for (int v = 0; v < kValueVectors; ++v) {
      for (int i = 0; i < 16; ++i) part.sums[64 * v + 16 * quarter + i] = sums[v][i % 8][i / 8];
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
  Head<T, kWidth> head{job, head_of<T>(job.keys, batch, key_head), head_of<T>(job.values, batch, key_head),
                       job.bias.data ? head_of<T>(job.bias, batch, own) : nullptr};
  for (int v = 0; v < head.kKeyVectors; ++v) {
    head.query[v] = vector_or_zeros(head.key_column(v) < job.width,
                                    head_of<T>(job.queries, batch, own) + head.key_column(v));
  }
  const int end = min((part + 1) * p.keys_in_part, job.key_lengths.most);
  for (int first = part * p.keys_in_part + warp * kKeysInStep; first < end;
       first += kWarpsInBlock * kKeysInStep)
    head.step(first, end);
  head.store(of_warps[warp][head.row]);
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
