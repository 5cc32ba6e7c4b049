// The kernel that ends every rewritten launch.
#include "rewrite/accumulate/flush.cuh"

namespace detshim::rewriter {
namespace {

#if __CUDA_ARCH__ >= 800
constexpr int kBlocksAtOnce = 6;
#else
constexpr int kBlocksAtOnce = 4;  // all that fit
#endif

// For a whole block.
__device__ __forceinline__ void forget_redoing(const Job& job) {
  static_assert(Redoing::kAtOnce == kFlushThreads);
  if ((job.kernel & Job::kCanBeRedone) == 0 || __syncthreads_or(static_cast<int>(Marks(job).read())) == 0)
    return;
  volatile Redoing& state = redoings_of(job)[threadIdx.x];
  if (state.owner != Redoing::name_of(job)) return;
  Marks(job).clear(Marks::kAll);
  for (volatile unsigned* word :
       {&state.drawn, &state.done, &state.step, &state.bits, &state.depth, &state.retries})
    *word = 0;
  __threadfence();
  state.owner = 0;
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kFlushThreads, kBlocksAtOnce)
    detshim_flush(const __grid_constant__ FlushParams p) {
  const unsigned set = blockIdx.x * kSetsInBlock + threadIdx.x / kWarp;
  const Word tag = own_tag(p.job, set);
  if (blockIdx.x == 0 && threadIdx.x < kFailures) {
    // Whichever flush kernel clears the word has told the host first.
    if (const unsigned kernel = __ldcg(p.job.failures + threadIdx.x)) {
      static_cast<volatile unsigned*>(p.host_failures)[threadIdx.x] = kernel;
      __threadfence_system();
      atomicCAS(p.job.failures + threadIdx.x, kernel, 0);
    }
    if (p.progress) *p.progress = 0;
  }
  if (blockIdx.x == 1) forget_redoing(p.job);
  flush_set(p, set, tag, true);
}

}  // namespace detshim::rewriter
