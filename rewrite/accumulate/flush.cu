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
  __shared__ Word tags[kWays][kSetsInBlock + 1];
  const unsigned first_set = blockIdx.x * kSetsInBlock;
  const unsigned way = threadIdx.x / kSetsInBlock;
  const Word read = own_tag(p.job, way, first_set + threadIdx.x % kSetsInBlock);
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
  tags[way][threadIdx.x % kSetsInBlock] = read;
  if (__syncthreads_or(read != 0 ? 1 : 0) == 0) return;
  flush_set(p, first_set + threadIdx.x / kWarp, tags[threadIdx.x % kWarp][threadIdx.x / kWarp], true);
}

}  // namespace detshim::rewriter
