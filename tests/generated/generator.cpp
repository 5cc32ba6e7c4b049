#include "tests/generated/generator.h"

#include <nvrtc.h>

#include <array>
#include <random>
#include <stdexcept>

#include "base/formatted.h"
#include "base/text.h"

namespace detshim::test {
namespace {

using Observer = Generated::Observer;
using Route = Generated::Route;

// More blocks than a GPU holds at once, and enough warps for the grouped variant.
constexpr int kManyBlocks = 4096;

// Without cuda_fp16.h, which takes longer to compile than all the rest.
constexpr char kHelpers[] = R"(
#define INLINE __device__ __forceinline__
#define GLOBAL(p) __cvta_generic_to_global(p)
template <class W> INLINE W* word_at(T* p) { return (W*)(p - (size_t)p % sizeof(W) / sizeof(T)); }
#if BITS == 16
INLINE T narrow(float x) { T h; asm("cvt.rn." TYPE ".f32 %0, %1;" : "=h"(h) : "f"(x)); return h; }
INLINE void plain(T* p, T v) { asm volatile("red.add.noftz." TYPE " [%0], %1;" :: "l"(p), "h"(v) : "memory"); }
INLINE void pair(T* p, T v) { asm volatile("red.add.noftz." TYPE "x2 [%0], %1;" :: "l"(p), "r"(v * 0x10001u) : "memory"); }
INLINE void vector(T* p, T v) {
  asm volatile("red.global.add.noftz.v2." TYPE "x2 [%0], {%1, %1};" :: "l"(GLOBAL(p)), "r"(v * 0x10001u) : "memory");
}
#else
INLINE T narrow(float x) { return x; }
INLINE void plain(T* p, T v) { atomicAdd(p, v); }
INLINE void swap(T* p, T v) {
  for (Bits old = *(Bits*)p, expected; true;) {
    expected = old;
    T sum = reinterpret_cast<T&>(expected) + v;
    old = atomicCAS((Bits*)p, expected, reinterpret_cast<Bits&>(sum));
    if (old == expected) return;
  }
}
#endif
#if BITS == 32
#if __CUDA_ARCH__ >= 900
INLINE void pair(T* p, T v) { atomicAdd((float2*)p, make_float2(v, v)); }
INLINE void vector(T* p, T v) { atomicAdd((float4*)p, make_float4(v, v, v, v)); }
#endif
#endif
INLINE void generic(T* p, T v) {
  asm volatile("red.add" NOFTZ "." TYPE " [%0], %1;" :: "l"(p), REGISTER(reinterpret_cast<Bits&>(v)) : "memory");
}
INLINE Bits observe(T* p) {
  Bits b;
  asm volatile("ld" QUALIFIER ".b" TEXT " " MARK " %0, [%1];" : OUTPUT(b) : "l"(ADDRESS(p)) : "memory");
  return b;
}
// Beside another load, and with nothing between them that the rewriter could not run twice.
INLINE unsigned long long observe_beside(T* p, const int* q) {
  int b;
  asm volatile("ld.global.b32 %0, [%1];" : "=r"(b) : "l"(GLOBAL(q)) : "memory");
  return 3ull * b + observe(p);
}
INLINE void overwrite(T* p, T v) {
  asm volatile("st.b" TEXT " " MARK " [%0], %1;" :: "l"(p), REGISTER(reinterpret_cast<Bits&>(v)) : "memory");
}
#define ATOMIC(op, p, v) [&] { unsigned r; \
  asm volatile("atom." op " " MARK " %0, [%1], %2;" : "=r"(r) : "l"(word_at<unsigned>(p)), "r"(v) : "memory"); return r; }()
// Gives up, so that a fault shows as a wrong value.
#define UNTIL(condition) [&] { for (int i = 0; i < 200000; ++i) if (condition) return 1; return 0; }()
)";

constexpr char kKernel[] = R"(
__device__ __align__(256) T named[NAMED];
extern __shared__ __align__(16) T dynamic[];
extern "C" __global__ void @name(T* out, T* view, T** table, const int* ids, const T* data, unsigned* counts,
                                unsigned long long* seen, unsigned* flags, int values) {
  __shared__ __align__(16) T fixed[16 * FIELDS];
  __shared__ unsigned word[16], arrived;
  const int thread = blockIdx.x * blockDim.x + threadIdx.x, own = blockIdx.x * 16 + threadIdx.x;
  const bool looks = threadIdx.x < 16;
  T* sums = @sums;
  T* other = @other;
  @before
  @loop {
    const int slot = @slot;
    @early
    @add
    @beside
  }
  @flush
  @observer
}
)";

bool is_atomic_or_copy(Observer observer) {
  return observer >= Observer::atomic_read && observer <= Observer::async_copy;
}

std::string compiled(const std::string& source, const char* target, decltype(nvrtcGetPTXSize)* get_size,
                     decltype(nvrtcGetPTX)* get) {
  const std::array options{target, "-w"};
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, source.c_str(), "generated.cu", 0, nullptr, nullptr);
  const bool compiles = nvrtcCompileProgram(program, options.size(), options.data()) == NVRTC_SUCCESS;
  std::size_t size = 0;
  (compiles ? get_size : nvrtcGetProgramLogSize)(program, &size);
  std::string result(size, '\0');
  (compiles ? get : nvrtcGetProgramLog)(program, result.data());
  nvrtcDestroyProgram(&program);
  if (!compiles) throw std::runtime_error(result.substr(0, size - 1) + source);
  return result;
}

}  // namespace

Generated::Generated(unsigned from) : seed(from) {
  std::mt19937 random(seed);
  const auto below = [&random](int count) { return static_cast<int>(random() % count); };
  const auto up_to = [&]<class Enum>(Enum last) {
    return static_cast<Enum>(below(static_cast<int>(last) + 1));
  };
  type = std::array{DType::f16, DType::bf16, DType::f32, DType::f32, DType::f64}[below(5)];
  observer = below(5) < 2 ? Observer::none : up_to(Observer::raised_flag);
  add = up_to(Add::swap);
  loop = up_to(Loop::in_thread);
  staging = below(4) == 0 || observer == Observer::shared_atomic ? static_cast<Staging>(1 + below(2))
                                                                 : Staging::none;
  add_route = below(3) > 0 ? Route::argument : up_to(Route::table);
  route = below(4) == 0 || observer == Observer::none ? add_route : up_to(Route::view_above);
  launching = up_to(observer == Observer::none ? Launching::children : Launching::node_then_copy);
  blocks = below(6) == 0 || observer == Observer::early_load ? kManyBlocks : 1 << below(9);
  distance = std::array{1, 4, 100, kMargin}[below(4)];
  variant = below(12);
  has_rows = below(2) == 0;
  has_counts = below(4) == 0;
  has_stores = below(4) == 0;
  is_in_one_allocation = below(2) == 0;

  if (observer == Observer::own_load || observer == Observer::early_load || observer == Observer::block_flag)
    staging = Staging::none;
  const bool has_vectors = type != DType::f64 && staging == Staging::none;
  if (add == Add::swap ? size_of(type) == 2 : add >= Add::pair && !has_vectors) add = Add::plain;
  if (observer == Observer::grid_barrier) loop = Loop::none;
  has_rows = has_rows && !has_own_slots() && blocks > 1;
  fields = width() * std::array{1, 1, 2, 3}[below(4)];
}

std::string Generated::name() const { return formatted("generated_{}_", seed); }
int Generated::width() const { return add == Add::vector ? 4 : add == Add::pair ? 2 : 1; }

bool Generated::has_own_slots() const {
  return staging != Staging::none || (observer > Observer::none && observer < Observer::early_load);
}

int Generated::id_of(int value) const {
  const int thread = value % (blocks * kThreads);
  if (observer == Observer::own_load) return thread;
  if (has_own_slots()) return thread / kThreads * kSlotsInBlock + thread % kSlotsInBlock;
  return static_cast<int>(value * 7919U % (has_rows ? slots() / 32 : slots()));
}

int Generated::view_shift() const {
  return route == Route::view_below ? -distance : route == Route::view_above ? distance : 0;
}

Generated::Duty Generated::duty() const {
  if (observer == Observer::none) return Duty::rewrite;
  const bool is_evident =
      route == add_route &&
      (is_atomic_or_copy(observer) || (observer == Observer::early_load && loop == Loop::none)) &&
      route != Route::table;
  const bool is_evident_in_shared = observer == Observer::shared_atomic && staging == Staging::static_shared;
  return is_evident || is_evident_in_shared || observer >= Observer::last_block ? Duty::decline : Duty::watch;
}

// In machine code a 16-bit add swaps its whole word, of which a neighbouring field may be the other half.
bool Generated::must_be_patched() const {
  const bool shares_word = size_of(type) == 2 && width() == 1 && fields > 1;
  // Those add to generic addresses, which a patch follows only in global memory.
  const bool is_generic_in_shared = staging != Staging::none && (size_of(type) == 2 || add == Add::generic);
  return duty() == Duty::rewrite && !is_generic_in_shared && !shares_word;
}

// To a patch, static shared memory is one array too.
bool Generated::may_stop_if_patched() const { return may_stop() || observer == Observer::shared_atomic; }

bool Generated::may_stop() const {
  const bool is_near = route >= Route::equal_argument && add_route != Route::table &&
                       std::abs(view_shift()) * size_of(type) < 256;
  return duty() == Duty::watch && (!is_near || observer == Observer::shared_atomic) &&
         (is_atomic_or_copy(observer) || observer == Observer::shared_atomic);
}

std::string Generated::add_code() const {
  const char* function = std::array{"plain", "generic", "pair", "vector", "swap"}[static_cast<int>(add)];
  // A field that nothing writes is 1.
  const char* addend = fields == width()    ? "data[i]"
                       : size_of(type) == 2 ? "sums[slot * FIELDS + FIELDS - 1] ? data[i] : T(0)"
                                            : "data[i] * sums[slot * FIELDS + FIELDS - 1]";
  return formatted("{}({}, {});", function,
                   staging == Staging::none ? "sums + slot * FIELDS" : "staged + slot % 16 * FIELDS", addend);
}

std::string Generated::observer_code() const {
  const std::string looking = "__syncthreads(); T* at = other + own * FIELDS; if (looks) ";
  const auto observed = [this](const char* place) {
    return variant < 4 ? formatted("observe({})", place) : formatted("observe_beside({}, ids + 1)", place);
  };
  switch (observer) {
    case Observer::load: return looking + formatted("seen[own] = {};", observed("at"));
    case Observer::overwrite:
      return looking +
             "overwrite(at, narrow(3)); __syncthreads(); if (looks) plain(sums + own * FIELDS, narrow(2));";
    case Observer::atomic_read: return looking + R"(seen[own] = ATOMIC("or.b32", at + 0, 0);)";
    case Observer::atomic_max: return looking + R"(ATOMIC("max.u32", at, 0x3c003c00);)";
    case Observer::exchange: return looking + R"(ATOMIC("exch.b32", at, 0);)";
    case Observer::async_copy:
      return looking +
             R"({ asm volatile("cp.async.ca.shared.global " MARK " [%0], [%1], " COPIED "; cp.async.wait_all;" ::
        "r"((unsigned)__cvta_generic_to_shared(fetched + threadIdx.x)), "l"(GLOBAL(word_at<unsigned>(at))) : "memory");
        seen[own] = fetched[threadIdx.x]; })";
    case Observer::own_load: return formatted("seen[thread] = {};", observed("other + thread * FIELDS"));
    case Observer::block_flag:
      return "__threadfence_block(); atomicAdd(&arrived, 1); if (looks) { while (*(volatile "
             "unsigned*)&arrived < 256) {}"
             "__threadfence_block(); seen[own] = observe(other + own * FIELDS); }";
    case Observer::last_block:
      return "__threadfence(); __syncthreads(); if (threadIdx.x == 0 && atomicAdd(flags, 1) == gridDim.x - "
             "1) {"
             "__threadfence(); seen[0] = *(volatile Bits*)other; }";
    case Observer::spin_on_sum:
      return "if (thread == 0) seen[0] = UNTIL(*(volatile Bits*)(other + LAST * FIELDS) != 0);";
    case Observer::raised_flag:
      return std::array{"__syncthreads(); if (threadIdx.x == 0) atomicAdd(flags, 1);",
                        "atomicExch(flags, 1);", "atomicOr(flags, 1);",
                        "*(volatile unsigned*)flags = 1;"}[variant % 4];
    default: return "";
  }
}

std::string Generated::source() const {
  const int bits = 8 * size_of(type);
  const char letter = bits == 16 ? 'h' : bits == 32 ? 'r' : 'l';
  const auto pointer_by = [this](Route way, int place) {
    if (way == Route::name) return formatted("named + {}", kMargin);
    if (way == Route::table) return formatted("table[{}]", place);
    return way == Route::argument ? "out" : formatted("view - ({})", view_shift());
  };
  std::string before;
  std::string flush;
  if (staging != Staging::none) {
    before =
        formatted("T* staged = {}; if (threadIdx.x < 16 * FIELDS) staged[threadIdx.x] = 0; __syncthreads();",
                  staging == Staging::static_shared ? "fixed" : "dynamic");
    flush = formatted(
        "__syncthreads(); {} if (looks) plain(sums + own * FIELDS, staged[threadIdx.x * FIELDS]);",
        observer == Observer::shared_atomic
            ? R"(if (looks) ATOMIC("max.u32", staged + threadIdx.x * FIELDS, 0x3c003c00); __syncthreads();)"
            : "");
  }
  if (observer == Observer::block_flag) before += "if (threadIdx.x == 0) arrived = 0; __syncthreads();";
  if (observer == Observer::async_copy)
    before += "__shared__ unsigned long long fetched[16]; if (looks) fetched[threadIdx.x] = 0;";
  if (observer == Observer::grid_barrier) {
    before +=
        "if (threadIdx.x == 0) { atomicAdd(flags, 1); if (!UNTIL(*(volatile unsigned*)flags >= gridDim.x)) "
        "seen[0] = 1; }"
        "__syncthreads(); if (thread >= values) return;";
  }
  const std::array loops{"if (const int i = thread; i < values)",
                         "for (int i = thread; i < values; i += gridDim.x * blockDim.x)",
                         "for (int i = thread, turn = 0; turn < flags[1]; ++turn)"};
  const std::pair<const char*, std::string> parts[] = {
      {"@name", name()},
      {"@sums", pointer_by(add_route, 0)},
      {"@other", pointer_by(route, 1)},
      {"@before", before},
      {"@loop", loops[static_cast<int>(loop)]},
      {"@slot", has_rows ? "ids[i / 32] * 32 + i % 32" : "ids[i]"},
      {"@early",
       observer == Observer::early_load
           ? "if (observe(other + slot * FIELDS) != 0 && thread == gridDim.x * 256 - 1) seen[0] = 1;"
           : ""},
      {"@add", add_code()},
      {"@beside", std::string(has_counts ? "atomicAdd(counts + slot, 1);" : "") +
                      (has_stores ? "counts[SLOTS + i] = slot;" : "")},
      {"@flush", flush},
      {"@observer", observer_code()}};
  std::string kernel = kKernel;
  for (const auto& [mark, code] : parts) kernel = replaced(kernel, mark, code);
  // A racing read has to get past the first cache.
  const int qualifier = observer == Observer::early_load ? 1 + variant % 2 : variant % 4;
  return formatted(
             "typedef {} T; typedef {} Bits;\n#define BITS {}\n#define TEXT \"{}\"\n#define TYPE "
             "\"{}\"\n#define NOFTZ \"{}\"\n"
             "#define REGISTER \"{}\"\n#define OUTPUT \"={}\"\n#define MARK \"{}\"\n#define QUALIFIER "
             "\"{}\"\n#define ADDRESS {}\n"
             "#define COPIED \"{}\"\n#define FIELDS {}\n#define SLOTS {}\n#define LAST {}\n#define NAMED "
             "{}\n",
             bits == 16   ? "unsigned short"
             : bits == 32 ? "float"
                          : "double",
             bits == 16   ? "unsigned short"
             : bits == 32 ? "unsigned"
                          : "unsigned long long",
             bits, bits, name_of(type), bits == 16 ? ".noftz" : "", letter, letter, kObserverMark,
             std::array{"", ".volatile", ".global.cg", ".global"}[qualifier], qualifier < 2 ? "" : "GLOBAL",
             bits == 64 ? 8 : 4, fields, slots(), slots() - 1, is_in_variable() ? elements() : 1) +
         kHelpers + kernel;
}

std::string Generated::ptx() const {
  std::string text = compiled(source(), "-arch=compute_90", nvrtcGetPTXSize, nvrtcGetPTX);
  text.pop_back();
  return text;
}

std::string Generated::cubin(int architecture) const {
  return compiled(source(), formatted("-arch=sm_{}", architecture).c_str(), nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

}  // namespace detshim::test
