// Keeps atomics and timing out of cuBLAS's choices. variables.cpp pins its workspace.
#include <utility>

#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/report/summary.h"

namespace detshim::cublas {

int on_set_atomics_mode(int (*real)(void*, int), void* handle, int mode) {
  constexpr int kNotAllowed = 0;
  constexpr int kAllowed = 1;
  if (mode != kAllowed || count_if_left_alone(kBlasAtomicsSteering)) return real(handle, mode);
  tally(Outcome::steered, kBlasAtomicsSteering, "kept off").add();
  return real(handle, kNotAllowed);
}

// The products whose last argument is an algorithm. Those before it are all integers or pointers.
template <class Indices>
struct GemmAfter;

template <std::size_t... kIndex>
struct GemmAfter<std::index_sequence<kIndex...>> {
  template <std::size_t>
  using Word = void*;

  static int call(int (*real)(Word<kIndex>..., int), Word<kIndex>... words, int algorithm) {
    constexpr int kDefault = -1;
    constexpr int kAutotune = 999;
    if (algorithm != kAutotune || count_if_left_alone(kBlasChoiceSteering)) return real(words..., algorithm);
    static Tally& counter =
        tally(Outcome::steered, kBlasChoiceSteering, "the default algorithm, for CUBLAS_GEMM_AUTOTUNE");
    counter.add();
    return real(words..., kDefault);
  }
};

template <std::size_t kArguments>
using Gemm = GemmAfter<std::make_index_sequence<kArguments - 1>>;

DETSHIM_CUBLAS_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim::cublas
