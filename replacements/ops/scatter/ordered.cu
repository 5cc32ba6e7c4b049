#include "replacements/ops/scatter/ordered.h"
#include "replacements/primitives/atomic_pack.cuh"

namespace detshim {
namespace {

// A position's view of the other rows that have its key.
class Run {
 public:
  __device__ __forceinline__ Run(const OrderedParams& p, const IndexedRows& rows, int position)
      : p_(p), rows_(rows), position_(position), own_(at(position)) {}

  [[nodiscard]] __device__ KeyedRow own() const { return own_; }
  [[nodiscard]] __device__ __forceinline__ bool is_first() const {
    return p_.sorted ? position_ == 0 || !has_key(position_ - 1) : !has_key_in(0, position_);
  }

  // Among the threads that must go through the rows together.
  [[nodiscard]] __device__ __forceinline__ bool holds_for_all(bool condition) const {
    return p_.sorted ? condition : __all_sync(kAllLanes, condition) != 0;
  }

  // Visits the own row and the later ones.
  template <class Visit>
  __device__ __forceinline__ void for_each_row(const Visit& visit) const {
    if (p_.sorted) {
      for (int position = position_; has_key(position); ++position) visit(at(position).row);
      return;
    }
    for (int start = position_; start < p_.rows; start += kWarp) {
      for (unsigned found = search(start, p_.rows); found; found &= found - 1)
        visit(start + __ffs(static_cast<int>(found)) - 1);
    }
  }

 private:
  [[nodiscard]] __device__ __forceinline__ KeyedRow at(int position) const {
    if (position >= p_.rows) return {kNoKey, 0};
    if (p_.sorted) return p_.keys.at<Keys::Form::keyed_rows>(position);
    return {p_.keys.key_of(rows_.id(p_.first_row + position)), static_cast<std::uint32_t>(position)};
  }
  [[nodiscard]] __device__ __forceinline__ bool has_key(int position) const {
    return at(position).key == own_.key;
  }
  [[nodiscard]] __device__ __forceinline__ unsigned search(int start, int end) const {
    const int position = start + static_cast<int>(threadIdx.x % kWarp);
    return __ballot_sync(kAllLanes, position < end && has_key(position));
  }
  [[nodiscard]] __device__ __forceinline__ bool has_key_in(int start, int end) const {
    while (start < end && search(start, end) == 0) start += kWarp;
    return start < end;
  }

  const OrderedParams& p_;
  const IndexedRows& rows_;
  int position_;
  KeyedRow own_;
};

template <Update kUpdate, class Element, int N>
__device__ __forceinline__ void update_rows(const OrderedParams& p, const IndexedRows& rows) {
  using T = Pack<Element, N>;
  const std::uint64_t thread = std::uint64_t{blockIdx.x} * kOrderedThreads + threadIdx.x;
  const std::uint64_t tile = thread >> p.lanes_log2;
  const Run run(p, rows, static_cast<int>(tile / p.column_tiles));
  if (run.own().key == kNoKey) return;
  // A lane with no column still takes part in its warp's search.
  const auto wanted = static_cast<std::int64_t>((tile % p.column_tiles << p.lanes_log2) +
                                                (thread & ((1 << p.lanes_log2) - 1)));
  const bool has_column = wanted < p.width;
  const std::int64_t column = has_column ? wanted : 0;
  const T* data = static_cast<const T*>(rows.data) + p.first_row * p.width + column;
  T* out = static_cast<T*>(p.out) + run.own().key * p.width + column;
  if (run.is_first()) {
    // If another stream changes the output meanwhile, all the factors are applied again.
    AtomicPack<Element, N> pack(out);
    bool is_done = !has_column;
    do {
      T result = pack.seen();
      auto value = load_widened<Element, N>(&result, 0);
      run.for_each_row([&](std::int64_t row) {
        const auto factors = load_widened<Element, N>(data + row * p.width, 0);
        for (int i = 0; i < N; ++i)
          value.at[i] =
              kUpdate == Update::multiply ? value.at[i] * factors.at[i] : value.at[i] / factors.at[i];
      });
      for (int i = 0; i < N; ++i) result.at[i] = static_cast<Element>(value.at[i]);
      is_done = is_done || pack.try_to_store(result);
    } while (!run.holds_for_all(is_done));
  }
}

}  // namespace

#define DETSHIM_ORDERED_KERNEL(update, T, packing, length)                                                  \
  extern "C" __global__ void __launch_bounds__(kOrderedThreads) detshim_ordered_##update##_##T##_##packing( \
      const __grid_constant__ OrderedParams p, const __grid_constant__ IndexedRows rows) {                  \
    update_rows<Update::update, T, length>(p, rows);                                                        \
  }
#define DETSHIM_FACTOR_KERNEL(update, T)       \
  DETSHIM_ORDERED_KERNEL(update, T, single, 1) \
  DETSHIM_ORDERED_KERNEL(update, T, packed, kVectorLength<T>)
#define DETSHIM_FACTOR_KERNELS(T) DETSHIM_FACTOR_KERNEL(multiply, T) DETSHIM_FACTOR_KERNEL(divide, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_FACTOR_KERNELS)

}  // namespace detshim
