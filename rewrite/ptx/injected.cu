// The code that is pasted into a rewritten kernel. The driver's compiler does not inline, so it is each
// function's body that is pasted, and its arguments are registers that the kernel declares.
#include <utility>

#include "rewrite/ptx/grouping.cuh"
#include "rewrite/ptx/meetings.cuh"
#include "rewrite/ptx/shared_sums.cuh"
#include "rewrite/ptx/slicing.cuh"
#include "runtime/meter.h"

namespace detshim::rewriter {
namespace {

template <class T, int kBytes>
constexpr int kCount = kBytes > sizeof(T) ? kBytes / sizeof(T) : 1;

template <class T, int kBytes>
__device__ __forceinline__ Pack<T, kCount<T, kBytes>> unpack(const Chunk& chunk) {
  Pack<T, kCount<T, kBytes>> values;
  memcpy(static_cast<void*>(&values), &chunk, sizeof(values));
  return values;
}

// Visits the elements that an access touches.
template <class T, int kBytes, class Visit>
__device__ __forceinline__ void for_each_element(Word address, const Visit& visit) {
  for (int i = 0; i < kCount<T, kBytes>; ++i) visit(i, address / sizeof(T) * sizeof(T) + i * sizeof(T));
}

template <class T, int kBytes, class SumAt>
__device__ __forceinline__ Chunk load_with_sums(Word address, const SumAt& sum_at) {
  Pack<BitsOf<T>, kCount<T, kBytes>> bits;
  for_each_element<T, kBytes>(address, [&](int i, Word element) {
    const BitsOf<T> stored = *pointer_to<volatile BitsOf<T>>(element);
    bits.at[i] = same_bits<BitsOf<T>>(with_sum(same_bits<T>(stored), sum_at(element)));
  });
  if constexpr (kBytes < sizeof(T)) bits.at[0] >>= 8 * (address % sizeof(T));
  Chunk chunk{};
  memcpy(&chunk, &bits, sizeof(bits));
  return chunk;
}

template <class T>
__device__ __noinline__ double pending_sum(Job job, Word element, unsigned vector_log2) {
  ExactSum<kWays> sum;
  Cells(job, job.tag_of(element, kKindOf<T>), vector_log2).for_each(element / sizeof(T), [&sum](Word cell) {
    sum.add(same_bits<double>(cell));
  });
  return sum.rounded();
}

// An instruction's operands. Those of a load are its result.
struct Access {
  Word address;
  Chunk data;
  unsigned vector_log2;
  Job job;
  SharedArray array;
};

template <class T, int kBytes>
struct InTable : Access {
  __device__ __forceinline__ void add() {
    add_later<T>(job, address, as_doubles(job, unpack<T, kBytes>(data)), vector_log2);
  }
  // For an update loop outside its window.
  __device__ __forceinline__ void add_now() {
    for_each_element<T, kBytes>(address, [&](int i, Word element) {
      const double addend = widen(unpack<T, kBytes>(data).at[i]);
      if (addend != 0) add_by_swap(pointer_to<T>(element), addend);
    });
  }
  __device__ __forceinline__ void load() {
    data = load_with_sums<T, kBytes>(address, [&](Word at) { return pending_sum<T>(job, at, vector_log2); });
  }
  __device__ __forceinline__ void store() { meet_sums(true); }

  __device__ __forceinline__ void join_adders() {
    for_each_element<T, kBytes>(address, [&](int, Word element) { Adders(job, element / sizeof(T)).join(); });
  }
  // `data` says whether a barrier keeps the block's adds away.
  __device__ __forceinline__ void check_adders() {
    for_each_element<T, kBytes>(
        address, [&](int, Word element) { Adders(job, element / sizeof(T)).check(data.words[0] != 0); });
  }

  // These three are for an access outside its window. Nothing says that a sum which it meets was complete, so
  // there is no call for an exact one, which would cost every launch registers.
  __device__ __forceinline__ bool stray_load() {
    const Cells cells = own_cells();
    if (!cells.exist()) return false;
    bool met = false;
    data = load_with_sums<T, kBytes>(address, [&](Word element) {
      double sum = 0;
      cells.for_each(element / sizeof(T), [&sum](Word cell) { sum += same_bits<double>(cell); });
      met = met || sum != 0;
      return sum;
    });
    if (met) fail(job, Failure::race);
    return met;
  }
  __device__ __forceinline__ void stray_store() {
    if (meet_sums(true)) fail(job, Failure::race);
  }
  __device__ __forceinline__ void stray_other() {
    if (meet_sums(false)) fail(job, Failure::missed_sum);
  }

 private:
  __device__ __forceinline__ Cells own_cells() { return {job, job.tag_of(address, kKindOf<T>), vector_log2}; }

  __device__ __forceinline__ bool meet_sums(bool discards) {
    const Cells cells = own_cells();
    bool met = false;
#pragma unroll 1
    for (int i = 0; i < kCount<T, kBytes>; ++i) {
      cells.for_each(address / sizeof(T) + i, [&](volatile Word& cell) {
        if (cell == 0) return;
        met = true;
        if (discards) cell = 0;
      });
    }
    return met;
  }
};

// An access that is not known to go to the array may go to another.
template <class T, int kBytes>
struct InShared : Access {
  __device__ __forceinline__ void add() {
    for_each_element<T, kBytes>(address, [&](int i, Word element) {
      SharedSum<T>(array, element).add(unpack<T, kBytes>(data).at[i]);
    });
  }
  __device__ __forceinline__ void load() {
    data = load_with_sums<T, kBytes>(address, [&](Word element) { return total(element); });
  }
  // An add changes one limb after another, so it looks until they rest.
  __device__ __forceinline__ void racing_load() {
    data = load_with_sums<T, kBytes>(address, [&](Word element) {
      double sum = 0;
#pragma unroll 1
      while (true) {
        const double again = total(element);
        if (same_bits<Word>(again) == same_bits<Word>(sum)) break;
        fail(job, Failure::race);
        sum = again;
        __nanosleep(100);
      }
      return sum;
    });
  }
  __device__ __forceinline__ void store() {
    for_each_element<T, kBytes>(address, [&](int, Word element) {
      if (holds(element)) SharedSum<T>(array, element).clear();
    });
  }
  __device__ __forceinline__ void other() {
    for_each_element<T, kBytes>(address, [&](int, Word element) {
      if (total(element) != 0) fail(job, Failure::missed_sum);
    });
  }

 private:
  __device__ __forceinline__ bool holds(Word element) {
    return element - array.begin < array.bytes / sizeof(T) * sizeof(T);
  }
  __device__ __forceinline__ double total(Word element) {
    return holds(element) ? SharedSum<T>(array, element).total() : 0;
  }
};

// `data` has the value, the bits that are assigned, and the thread's turn, 8, 4 and 4 bytes. The second half
// of an 8-byte value is assigned whole.
template <int kBytes>
__device__ __forceinline__ void assign(const Access& access) {
  const auto& [address, data, vector_log2, job, array] = access;
  // By reference: clang-tidy's analyzer crashes on a binding that copies an array.
  const auto words = unpack<unsigned, kVectorBytes>(data);
  const auto& [low, high, mask, turn] = words.at;
  const unsigned assigned = kBytes < 4 ? mask & ((Word{1} << 8 * kBytes) - 1) : mask;
  const int shift = max(__ffs(static_cast<int>(assigned)) - 1, 0);
  const unsigned field = assigned >> shift;
  const PageKind kind = field == 0xff ? PageKind::b8 : field == 0xffff ? PageKind::b16 : PageKind::b32;
  if (field + 1 == static_cast<unsigned>(Word{1} << (8 << bytes_log2(kind))) &&
      shift % (8 << bytes_log2(kind)) == 0) {
    assign_later(job, address + shift / 8, kind, low >> shift & field, turn, vector_log2);
  } else if (assigned != 0) {
    // Single bits are only ever set, or only ever cleared, so their order does not matter.
    const int lane = static_cast<int>(address % 4) * 8;
    auto* word = pointer_to<unsigned>(address / 4 * 4);
    atomicAnd(word, ~((assigned & ~low) << lane));
    atomicOr(word, (assigned & low) << lane);
  }
  if (kBytes == 8) assign_later(job, address + 4, PageKind::b32, high, turn, vector_log2);
}

#define DETSHIM_REGISTER(name)                             \
  __device__ __forceinline__ Word read_##name() {          \
    Word value = 0;                                        \
    asm("mov.b64 %0, %%detshim_" #name ";" : "=l"(value)); \
    return value;                                          \
  }
DETSHIM_REGISTER(at)  // a generic address
DETSHIM_REGISTER(low)
DETSHIM_REGISTER(high)
DETSHIM_REGISTER(vector_log2)
DETSHIM_REGISTER(word0)  // these six are the job
DETSHIM_REGISTER(word1)
DETSHIM_REGISTER(word2)
DETSHIM_REGISTER(word3)
DETSHIM_REGISTER(word4)
DETSHIM_REGISTER(word5)
DETSHIM_REGISTER(word6)  // and these three the grouping, or the meter
DETSHIM_REGISTER(word7)
DETSHIM_REGISTER(word8)
DETSHIM_REGISTER(word10)  // starts with the original's blocks
DETSHIM_REGISTER(slice)
DETSHIM_REGISTER(begin)
DETSHIM_REGISTER(bytes)
DETSHIM_REGISTER(limbs)

template <class Struct, class... Words>
__device__ __forceinline__ Struct made_of(Words... each) {
  static_assert(sizeof(Struct) == sizeof...(Words) * sizeof(Word));
  const Word words[] = {each...};
  Struct whole{};
  memcpy(static_cast<void*>(&whole), words, sizeof(whole));
  return whole;
}

__device__ __forceinline__ Job read_job() {
  return made_of<Job>(read_word0(), read_word1(), read_word2(), read_word3(), read_word4(), read_word5());
}

// The compiler drops the registers that are not used.
__device__ __forceinline__ Access read_access() {
  return {read_at(),
          {{read_low(), read_high()}},
          static_cast<unsigned>(read_vector_log2()),
          read_job(),
          {read_begin(), read_bytes(), pointer_to<int>(read_limbs())}};
}

__device__ __forceinline__ void answer(const Chunk& chunk) {
  asm volatile("mov.b64 %%detshim_low, %0; mov.b64 %%detshim_high, %1;" ::"l"(chunk.words[0]),
               "l"(chunk.words[1]));
}

// What follows a pasted body may use the kernel's registers, which the body's own would hide.
__device__ __forceinline__ void skip_if(bool is_so) {
  asm volatile("setp.ne.u32 %%detshim_test, %0, 0;" ::"r"(is_so ? 1 : 0));
}

// Each atomic instruction has its own %detshim_held registers: an address, and then the sums.
template <int kIndex>
__device__ __forceinline__ Word read_held() {
  Word value = 0;
  asm volatile("mov.b64 %0, %%detshim_held_%1;" : "=l"(value) : "n"(kIndex));
  return value;
}

template <int kIndex>
__device__ __forceinline__ void write_held(Word value) {
  asm volatile("mov.b64 %%detshim_held_%1, %0;" ::"l"(value), "n"(kIndex));
}

template <class T, int kBytes, int... kEach>
__device__ __forceinline__ void add_held(const Access& access, std::integer_sequence<int, kEach...>) {
  const auto& [address, data, vector_log2, job, array] = access;
  unsigned is_watched = 0;
  asm volatile("selp.b32 %0, 1, 0, %%detshim_watched;" : "=r"(is_watched));
  Held<kCount<T, kBytes>> held{read_held<0>(), {{same_bits<double>(read_held<1 + kEach>())...}}};
  hold<T>(job, held, {address, as_doubles(job, unpack<T, kBytes>(data))}, vector_log2, is_watched != 0);
  write_held<0>(held.address);
  (write_held<1 + kEach>(same_bits<Word>(held.sums.at[kEach])), ...);
}

template <class T, int kBytes>
__device__ __forceinline__ void add_to_meter(const Access& access) {
  const auto meter = made_of<Meter>(read_word6(), read_word7(), read_word8());
  for_each_element<T, kBytes>(access.address, [&](int i, Word element) {
    if (element - meter.begin >= meter.bytes) return;
    Meter::Reading* reading =
        in_global(meter.readings) + static_cast<unsigned>(element - meter.begin) / meter.step;
    atomicAdd(&reading->magnitude, fabs(double{widen(unpack<T, kBytes>(access.data).at[i])}));
    atomicAdd(&reading->count, 1U);
    reading->type = static_cast<DType>(kKindOf<T>);
  });
}

// `thread` counts through the original's grid. A block's size is a power of two.
__device__ __forceinline__ void stand_in_for(unsigned thread) {
  asm volatile("mov.b32 %%detshim_block, %0; mov.b32 %%detshim_thread, %1;" ::"r"(
                   thread >> (31 - __clz(static_cast<int>(blockDim.x)))),
               "r"(thread & (blockDim.x - 1)));
}

}  // namespace

// The whole of a grouped kernel. emit.cpp fills in the four statements that name its parts.
extern "C" __device__ void detshim_grouped() {
  const Job job = read_job();
  const auto grouping = made_of<Grouping>(read_word6(), read_word7(), read_word8());
  const Groups groups(job, grouping, static_cast<unsigned>(read_word10()));
  if (blockIdx.x < grouping.listing_blocks) {
    groups.list_members([](unsigned thread) {
      stand_in_for(thread);
      unsigned key = thread;
      asm volatile("mov.b32 %%detshim_key, %0; detshim_until_add; mov.b32 %0, %%detshim_key;" : "+r"(key));
      return key;
    });
    return;
  }
  groups.run_members(
      [](unsigned thread) {
        stand_in_for(thread);
        asm volatile("detshim_prefetch;");
      },
      [](unsigned thread, bool is_spare) {
        stand_in_for(thread);
        asm volatile("setp.ne.u32 %%detshim_spare, %0, 0; detshim_original;" ::"r"(is_spare ? 1 : 0));
      });
  asm volatile("detshim_let_go;");
}

// The whole of a sliced kernel. emit.cpp fills in the statement that names the original.
extern "C" __device__ void detshim_sliced() {
  Job given = read_job();
  // The register that has it is changed below, and the compiler may read that late.
  given.kernel |= Job::kCanBeRedone;
  const auto original = made_of<Grouping>(read_word6(), read_word7(), read_word8());
  Slices(given, original, static_cast<unsigned>(read_vector_log2()))
      .redo([&](const Job& job, Slice slice, unsigned block, unsigned thread) {
        static_assert(offsetof(Job, sets_log2) == 4 * sizeof(Word));
        asm volatile(
            "mov.b64 %%detshim_word4, {%0, %1}; mov.b64 %%detshim_slice, {%2, %3};" ::"r"(job.sets_log2),
            "r"(job.kernel), "r"(slice.bits), "r"(slice.depth));
        asm volatile("mov.b32 %%detshim_blocks, %0; mov.b32 %%detshim_threads, %1;" ::"r"(original.members),
                     "r"(unsigned{original.member_threads}));
        asm volatile("mov.b32 %%detshim_block, %0; mov.b32 %%detshim_thread, %1;" ::"r"(block), "r"(thread));
        asm volatile("mov.b32 %%detshim_turn, %0; detshim_original;" ::"n"(0) : "memory");
      });
}

extern "C" __device__ void detshim_is_in_other_slice() {
  skip_if(!made_of<Slice>(read_slice()).has(read_job(), read_at()));
}

extern "C" __device__ void detshim_overlap() { fail(read_job(), Failure::overlap); }

// Whether adders need not be noted, for a kernel whose reads all come past a barrier.
extern "C" __device__ void detshim_is_one_block() { skip_if(blocks_in_grid() == 1); }

#define DETSHIM_STEP(op, where, In, T, bytes, ...)                      \
  extern "C" __device__ void detshim_##op##_##where##_##T##_##bytes() { \
    In<T, bytes> access{read_access()};                                 \
    access.op();                                                        \
    __VA_ARGS__;                                                        \
  }
#define DETSHIM_GLOBAL(op, ...) DETSHIM_STEP(op, global, InTable, __VA_ARGS__)
#define DETSHIM_SHARED(op, ...) DETSHIM_STEP(op, shared, InShared, __VA_ARGS__)
#define DETSHIM_SIZED(T, bytes)                                                                              \
  extern "C" __device__ void detshim_hold_global_##T##_##bytes() {                                           \
    add_held<T, bytes>(read_access(), std::make_integer_sequence<int, kCount<T, bytes>>());                  \
  }                                                                                                          \
  extern "C" __device__ void detshim_stray_load_global_##T##_##bytes() {                                     \
    InTable<T, bytes> access{read_access()};                                                                 \
    skip_if(!access.stray_load());                                                                           \
    answer(access.data);                                                                                     \
  }                                                                                                          \
  extern "C" __device__ void detshim_meter_global_##T##_##bytes() { add_to_meter<T, bytes>(read_access()); } \
  DETSHIM_GLOBAL(add, T, bytes)                                                                              \
  DETSHIM_GLOBAL(add_now, T, bytes)                                                                          \
  DETSHIM_GLOBAL(load, T, bytes, answer(access.data))                                                        \
  DETSHIM_GLOBAL(store, T, bytes)                                                                            \
  DETSHIM_GLOBAL(join_adders, T, bytes)                                                                      \
  DETSHIM_GLOBAL(check_adders, T, bytes)                                                                     \
  DETSHIM_GLOBAL(stray_store, T, bytes)                                                                      \
  DETSHIM_GLOBAL(stray_other, T, bytes)                                                                      \
  DETSHIM_SHARED(add, T, bytes)                                                                              \
  DETSHIM_SHARED(store, T, bytes)                                                                            \
  DETSHIM_SHARED(other, T, bytes)                                                                            \
  DETSHIM_SHARED(load, T, bytes, answer(access.data))                                                        \
  DETSHIM_SHARED(racing_load, T, bytes, answer(access.data))
#define DETSHIM_TYPED(T) \
  DETSHIM_SIZED(T, 1) DETSHIM_SIZED(T, 2) DETSHIM_SIZED(T, 4) DETSHIM_SIZED(T, 8) DETSHIM_SIZED(T, 16)
#define DETSHIM_ASSIGN(bytes) \
  extern "C" __device__ void detshim_assign_##bytes() { assign<bytes>(read_access()); }

DETSHIM_FOR_EACH_REAL(DETSHIM_TYPED)
DETSHIM_ASSIGN(1)
DETSHIM_ASSIGN(2)
DETSHIM_ASSIGN(4)
DETSHIM_ASSIGN(8)

}  // namespace detshim::rewriter
