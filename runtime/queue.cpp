#include "runtime/queue.h"

#include <bit>
#include <limits>

#include "runtime/functions.h"
#include "runtime/zero.h"

namespace detshim {

void Queue::launch_bytes(KernelName name, std::int64_t blocks, int threads, unsigned shared_bytes,
                         void** parameters) {
  if (blocks > std::numeric_limits<std::int32_t>::max()) {
    throw DriverError(CUDA_ERROR_INVALID_VALUE, "the operation needs more than 2^31 blocks");
  }
  if (recording_) {
    return launch(context_.kernel(name),
                  {static_cast<unsigned>(blocks), 1, 1, static_cast<unsigned>(threads), 1, 1, shared_bytes,
                   nullptr, nullptr, 0},
                  parameters);
  }
  check(driver().LaunchKernel(context_.kernel(name), static_cast<unsigned>(blocks), 1, 1, threads, 1, 1,
                              shared_bytes, stream_, parameters, nullptr),
        "launch a replacement kernel");
}

void Queue::launch(CUfunction function, CUlaunchConfig config, void** parameters) {
  if (recording_) {
    recording_->calls.emplace_back(function_of(function, name_of(function).is_function), config, parameters);
    return;
  }
  config.hStream = stream_;
  check(driver().LaunchKernelEx(&config, function, parameters, nullptr), "launch a kernel");
}

void Queue::relaunch(const Grid& grid, std::vector<std::string> changed) {
  std::vector<void*> parameters(changed.size());
  for (std::size_t i = 0; i < changed.size(); ++i)
    parameters[i] = changed[i].empty() ? original_->parameters[i] : changed[i].data();
  CUlaunchConfig config = original_->config;
  std::tie(config.gridDimX, config.gridDimY, config.gridDimZ) = std::tuple_cat(grid);
  launch(original_->handle, config, parameters.data());
}

void Queue::zero(void* memory, std::size_t bytes) {
  constexpr int kThreads = 256;
  constexpr std::int64_t kBytesInBlock = 64 * kThreads;
  if (recording_) {
    return launch({"zero"}, static_cast<std::int64_t>(bytes) / kBytesInBlock + 1, kThreads,
                  ZeroParams{memory, bytes});
  }
  check(driver().MemsetD8Async(std::bit_cast<CUdeviceptr>(memory), 0, bytes, stream_), "clear GPU memory");
}

ScratchArena::Lease Queue::scratch(std::size_t bytes) {
  if (bytes == 0) return {};
  ScratchArena::Lease lease =
      recording_ ? context_.scratch().lease(*recording_, bytes) : context_.scratch().lease(stream_, bytes);
  ran_short_ = ran_short_ || !lease;
  return lease;
}

}  // namespace detshim
