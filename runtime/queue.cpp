#include "runtime/queue.h"

#include <bit>
#include <limits>

namespace detshim {

void Queue::launch_bytes(KernelName name, std::int64_t blocks, int threads, unsigned shared_bytes,
                         void** parameters) {
  if (blocks > std::numeric_limits<std::int32_t>::max()) {
    throw DriverError(CUDA_ERROR_INVALID_VALUE, "the operation needs more than 2^31 blocks");
  }
  check(driver().LaunchKernel(context_.kernel(name), static_cast<unsigned>(blocks), 1, 1, threads, 1, 1,
                              shared_bytes, stream_, parameters, nullptr),
        "launch a replacement kernel");
}

void Queue::zero(void* memory, std::size_t bytes) {
  check(driver().MemsetD8Async(std::bit_cast<CUdeviceptr>(memory), 0, bytes, stream_), "clear GPU memory");
}

ScratchArena::Lease Queue::scratch(std::size_t bytes) {
  if (bytes == 0) return {};
  ScratchArena::Lease lease = context_.scratch().lease(stream_, bytes);
  ran_short_ = ran_short_ || !lease;
  return lease;
}

}  // namespace detshim
