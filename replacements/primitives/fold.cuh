// Putting a finished total into a caller's output. The originals do that with atomics, so another stream may
// update the same elements meanwhile. Each element gets one fold in a batch, so ours have no order to vary.
#pragma once

#include "replacements/primitives/atomic_pack.cuh"

namespace detshim {

// A place among the elements of an output.
template <class T>
struct Target {
  void* out;
  std::int64_t elements;
  std::int64_t at;

  [[nodiscard]] __device__ __forceinline__ T* address() const { return static_cast<T*>(out) + at; }
};

namespace pairs {

// Adds to 16-bit values two at a time, since the hardware has no atomic for one.
template <class T>
inline constexpr bool kHaveAtomics = std::is_same_v<T, f16> || (std::is_same_v<T, bf16> && kHasVectorAtomics);

template <class T, int kPairs>
__device__ __forceinline__ void add(T* out, const Pack<unsigned, kPairs>& terms) {
  const std::size_t address = __cvta_generic_to_global(out);
#define DETSHIM_ADD_PAIRS(type)                                                                       \
  if constexpr (kHasVectorAtomics && kPairs == 4) {                                                   \
    asm volatile("red.global.add.noftz.v4." type " [%0], {%1, %2, %3, %4};" ::"l"(address),           \
                 "r"(terms.at[0]), "r"(terms.at[1]), "r"(terms.at[2]), "r"(terms.at[3]));             \
  } else if constexpr (kHasVectorAtomics && kPairs == 2) {                                            \
    asm volatile("red.global.add.noftz.v2." type " [%0], {%1, %2};" ::"l"(address), "r"(terms.at[0]), \
                 "r"(terms.at[1]));                                                                   \
  } else {                                                                                            \
    for (int i = 0; i < kPairs; ++i)                                                                  \
      asm volatile("red.global.add.noftz." type " [%0], %1;" ::"l"(address + i * sizeof(unsigned)),   \
                   "r"(terms.at[i]));                                                                 \
  }
  if constexpr (std::is_same_v<T, f16>) {
    DETSHIM_ADD_PAIRS("f16x2")
  } else {
    DETSHIM_ADD_PAIRS("bf16x2")
  }
#undef DETSHIM_ADD_PAIRS
}

// The sum is to be rounded once, but an atomic takes a total that is rounded already. A second atomic adds
// what the first is then short of. Unlike a swap, neither makes the thread wait. Returns false, with nothing
// added, if the two would not give those bits, as with an infinity.
template <class T, int N>
__device__ __forceinline__ bool try_to_add(T* out, const Pack<T, N>& old, const Pack<float, N>& total) {
  using Pair = std::conditional_t<std::is_same_v<T, f16>, __half2, __nv_bfloat162>;
  constexpr unsigned kSigns = 0x80008000;
  const auto rounded = [](float low, float high) {
    if constexpr (std::is_same_v<T, f16>) {
      return __floats2half2_rn(low, high);
    } else {
      return __floats2bfloat162_rn(low, high);
    }
  };
  Pack<unsigned, N / 2> firsts;
  Pack<unsigned, N / 2> rests;
  bool is_reached = true;
  bool has_rest = false;
  for (int i = 0; i < N; i += 2) {
    const Pair wanted = rounded(Sum::combine(widen(old.at[i]), total.at[i]),
                                Sum::combine(widen(old.at[i + 1]), total.at[i + 1]));
    const Pair first = rounded(total.at[i], total.at[i + 1]);
    const Pair near = __hadd2_rn(Pair(old.at[i], old.at[i + 1]), first);
    // This way round, a rest of nothing is negative zero, which leaves every value as it is.
    const auto rest = same_bits<unsigned>(__hsub2_rn(near, wanted)) ^ kSigns;
    const Pair reached = __hadd2_rn(near, same_bits<Pair>(rest));
    is_reached &= __hbeq2(reached, wanted) && same_bits<unsigned>(reached) == same_bits<unsigned>(wanted);
    has_rest |= rest != kSigns;
    firsts.at[i / 2] = same_bits<unsigned>(first);
    rests.at[i / 2] = rest;
  }
  if (!is_reached) return false;
  add(out, firsts);
  if (has_rest) add(out, rests);
  return true;
}

// A single value goes with its neighbour, which gets a negative zero. That would spoil what is not a number,
// so the neighbour must belong to the output.
template <class T>
__device__ __forceinline__ bool try_to_add_one(const Target<T>& target, float total) {
  const bool is_high = reinterpret_cast<std::uintptr_t>(target.address()) % sizeof(unsigned) != 0;
  if (is_high ? target.at == 0 : target.at + 1 >= target.elements) return false;
  T* const pair = target.address() - (is_high ? 1 : 0);
  const auto nothing = Sum::identity<float>();
  return try_to_add(pair, AtomicPack<T, 2>(pair).seen(),
                    Pack<float, 2>{{is_high ? nothing : total, is_high ? total : nothing}});
}

}  // namespace pairs

// With no other writer, each element becomes T(Op::combine(old, total)). A sum of floats flushes subnormals
// to zero, as the original's atomics do.
template <class Op, class T, class A, int N>
__device__ __forceinline__ void fold_into(const Target<T>& target, const Pack<A, N>& total) {
  constexpr bool kIsSum = std::is_base_of_v<Sum, Op>;
  T* const out = target.address();
  if constexpr (kIsSum && kHasVectorAtomics && std::is_same_v<T, float> && N == 4) {
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(out)),
                 "f"(total.at[0]), "f"(total.at[1]), "f"(total.at[2]), "f"(total.at[3]));
  } else if constexpr (kIsSum && std::is_same_v<T, A>) {
    for (int i = 0; i < N; ++i) atomicAdd(out + i, total.at[i]);
  } else {
    if constexpr (kIsSum && pairs::kHaveAtomics<T> && N == 1) {
      if (pairs::try_to_add_one(target, total.at[0])) return;
    }
    AtomicPack<T, N> pack(out);
    if constexpr (kIsSum && pairs::kHaveAtomics<T> && N > 1) {
      if (pairs::try_to_add(out, pack.seen(), total)) return;
    }
    pack.update([&](int i, A old) { return Op::combine(old, total.at[i]); });
  }
}

// For one element. It flushes nothing.
template <class Op, class T, class A>
__device__ __forceinline__ void fold_with_subnormals(const Target<T>& target, A total) {
  if constexpr (std::is_base_of_v<Sum, Op> && std::is_same_v<T, float>) {
    // A larger total absorbs a subnormal, and cannot cancel down to one.
    if (fabsf(total) < 0x1p-100F)
      return AtomicPack<T, 1>(target.address()).update([&](int, A old) { return Op::combine(old, total); });
  }
  fold_into<Op>(target, Pack<A, 1>{{total}});
}

}  // namespace detshim
