// Changing values in a caller's output by compare-and-swap, so that no other stream's update is lost.
#pragma once

#include "base/element.cuh"

namespace detshim {

#if __CUDA_ARCH__ >= 900
constexpr bool kHasVectorAtomics = true;
#else
constexpr bool kHasVectorAtomics = false;
#endif

template <std::size_t kBytes>
using WordOf =
    std::conditional_t<kBytes == 2, unsigned short,
                       std::conditional_t<kBytes == 4, unsigned,
                                          std::conditional_t<kBytes == 8, unsigned long long, ulonglong2>>>;

// The pack goes word by word, so each new value must follow from its own old one alone.
template <class T, int N>
class AtomicPack {
 public:
  using Values = Pack<T, N>;

  __device__ __forceinline__ explicit AtomicPack(void* address) : words_(static_cast<Word*>(address)) {
    for (int i = 0; i < kWords; ++i) seen_.at[i] = __ldcg(words_ + i);
  }

  [[nodiscard]] __device__ __forceinline__ Values seen() const { return same_bits<Values>(seen_); }

  // Returns false if another writer came first. The caller then tries again, from what is now seen.
  __device__ __forceinline__ bool try_to_store(const Values& values) {
    const auto wanted = same_bits<Words>(values);
    for (int i = 0; i < kWords; ++i) {
      if (is_stored_[i]) continue;
      const Word expected = seen_.at[i];
      if (!is_same(expected, wanted.at[i])) seen_.at[i] = atomicCAS(words_ + i, expected, wanted.at[i]);
      is_stored_[i] = is_same(expected, seen_.at[i]);
    }
    bool is_done = true;
    for (const bool is_stored : is_stored_) is_done = is_done && is_stored;
    return is_done;
  }

  // Each value becomes change(its place in the pack, its old value), rounded.
  template <class Change>
  __device__ __forceinline__ void update(const Change& change) {
    Values values;
    do {
      values = seen();
      for (int i = 0; i < N; ++i) values.at[i] = static_cast<T>(change(i, widen(values.at[i])));
    } while (!try_to_store(values));
  }

 private:
  static constexpr std::size_t kWidest = kHasVectorAtomics ? 16 : 8;
  using Word = WordOf<(sizeof(Values) < kWidest ? sizeof(Values) : kWidest)>;
  static constexpr int kWords = sizeof(Values) / sizeof(Word);
  using Words = Pack<Word, kWords>;

  __device__ __forceinline__ static bool is_same(Word a, Word b) {
    if constexpr (std::is_integral_v<Word>) {
      return a == b;
    } else {
      return a.x == b.x && a.y == b.y;
    }
  }

  Word* words_;
  Words seen_;
  bool is_stored_[kWords] = {};
};

}  // namespace detshim
