// Keeps atomics and timing out of cuBLAS's choices. variables.cpp pins its workspace.
#include <algorithm>

#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/report/summary.h"

namespace detshim::cublas {

// A cublasLtMatmulHeuristicResult_t, so that the build needs no cuBLAS.
using Heuristic = std::array<std::byte, 96>;

int on_set_atomics_mode(int (*real)(void*, int), void* handle, int mode) {
  constexpr int kNotAllowed = 0;
  constexpr int kAllowed = 1;
  if (mode != kAllowed || count_if_left_alone(kBlasAtomicsSteering)) return real(handle, mode);
  tally(Outcome::steered, kBlasAtomicsSteering, "kept off").add();
  return real(handle, kNotAllowed);
}

// The list keeps its length, because XLA stores its choice as a place in it.
int on_get_heuristic(int (*real)(void*, void*, void*, void*, void*, void*, void*, int, Heuristic*, int*),
                     void* handle, void* operation, void* a, void* b, void* c, void* d, void* preference,
                     int wanted, Heuristic* results, int* count) {
  const int status = real(handle, operation, a, b, c, d, preference, wanted, results, count);
  if (status != 0 || *count <= 1 || count_if_left_alone(kBlasChoiceSteering)) return status;
  std::fill(results + 1, results + *count, results[0]);
  static Tally& counter = tally(Outcome::steered, kBlasChoiceSteering, "every candidate is the first");
  counter.add();
  return status;
}

DETSHIM_CUBLAS_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim::cublas
