#include "replacements/primitives/scatter_add.cuh"

namespace detshim::scatter {
namespace {

// The tile sums of this block's bucket. They lie in one short run for each tile, and are numbered through.
class BucketReader {
 public:
  static constexpr int kHeld = 9;  // sums that a thread loads at once
  static constexpr int kWindow = kHeld * kThreads;

  __device__ __forceinline__ explicit BucketReader(const Params& p) : sums_(p.sums) {
    __shared__ Scan::TempStorage scan;
    for (int i = 0; i < kRuns; ++i) {
      const int tile = place_of(i);
      if (tile >= p.tiles) continue;
      const std::uint16_t* end = p.ends + (tile << p.buckets.log2) + blockIdx.x;
      const int begin = blockIdx.x > 0 ? __ldg(end - 1) : 0;
      sources_[i] = tile * kTile + begin;
      counts_[i] = __ldg(end) - begin;
    }
    Scan(scan).ExclusiveSum(counts_, firsts_, total_);
  }

  [[nodiscard]] __device__ int total() const { return total_; }

  // Loads the window from `start` on, and returns how many sums are left from there.
  __device__ __forceinline__ int load(int start, TileSum (&held)[kHeld]) const {
    __shared__ int sources[kWindow];
    __syncthreads();
    for (int i = 0; i < kRuns; ++i) {
      const int first = firsts_[i] - start;
      const int end = min(first + counts_[i], kWindow);
#pragma unroll 1
      for (int place = max(first, 0); place < end; ++place) sources[place] = sources_[i] + place - first;
    }
    __syncthreads();
    for (int i = 0; i < kHeld; ++i) {
      if (place_of(i) < total_ - start) held[i] = sums_[sources[place_of(i)]];
    }
    return total_ - start;
  }

 private:
  static constexpr int kRuns = kMaxTiles / kThreads;

  const TileSum* sums_;
  int sources_[kRuns] = {};
  int counts_[kRuns] = {};
  int firsts_[kRuns];
  int total_;
};

template <class T>
__device__ __forceinline__ void sum_bucket(const Params& p) {
  constexpr int kHeld = BucketReader::kHeld;
  __shared__ SharedSums<kSlots> sums;
  const BucketReader reader(p);
  for (int i = 0; i < kSlots / kThreads; ++i) sums.reset(place_of(i));
  // Most buckets fit in one window, which is read once for both passes.
  TileSum first_window[kHeld];
  reader.load(0, first_window);
  const auto for_each_sum = [&](const auto& visit) {
    const auto visit_window = [&](const TileSum(&window)[kHeld], int count) {
#pragma unroll
      for (int i = 0; i < kHeld; ++i) {
        if (place_of(i) >= count) break;
        visit(window[i]);
      }
    };
    visit_window(first_window, reader.total());
    for (int start = BucketReader::kWindow; start < reader.total(); start += BucketReader::kWindow) {
      TileSum window[kHeld];
      visit_window(window, reader.load(start, window));
    }
    __syncthreads();
  };
  for_each_sum([&](TileSum sum) { sums.note(sum.slot, sum.value); });
  for_each_sum([&](TileSum sum) { sums.add(sum.slot, sum.value); });
  for (int i = 0; i < kSlots / kThreads; ++i) {
    if (sums.scale[place_of(i)] != kNoTerms) add_to_output<T>(p, place_of(i), sums.total(place_of(i)));
  }
}

template <class T>
struct StoredElements {
  const void* data;

  __device__ __forceinline__ T operator()(int element) const {
    return __ldg(static_cast<const T*>(data) + element);
  }
};

}  // namespace

#define DETSHIM_SCATTER_KERNEL(name, T, ...)                           \
  extern "C" __global__ void __launch_bounds__(kThreads, 2)            \
      detshim_scatter_##name##_##T(const __grid_constant__ Params p) { \
    __VA_ARGS__;                                                       \
  }
#define DETSHIM_SCATTER_KERNELS(T)                                                 \
  DETSHIM_SCATTER_KERNEL(tiles, T, sum_tile(p, p.keys, StoredElements<T>{p.data})) \
  DETSHIM_SCATTER_KERNEL(buckets, T, sum_bucket<T>(p))                             \
  DETSHIM_SCATTER_KERNEL(alone, T, sum_bucket_alone<T>(p, p.keys, StoredElements<T>{p.data}))

DETSHIM_SCATTER_KERNELS(f16)
DETSHIM_SCATTER_KERNELS(bf16)
DETSHIM_SCATTER_KERNELS(f32)

}  // namespace detshim::scatter
