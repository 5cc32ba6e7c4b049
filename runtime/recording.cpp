#include "runtime/recording.h"

#include "runtime/functions.h"

namespace detshim {

KernelCall::KernelCall(CUfunction function, const CUlaunchConfig& config, void* const* parameters)
    : KernelCall({function, config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
                  config.blockDimY, config.blockDimZ, config.sharedMemBytes, const_cast<void**>(parameters),
                  nullptr, nullptr, nullptr}) {}

KernelCall::KernelCall(const KernelNode& node) : node_(node) {
  if (!node.kernelParams) return;
  CUfunction handle = kernel_of(node);
  const std::vector<std::size_t> sizes = layout_of(handle, name_of(handle).is_function).sizes;
  for (std::size_t i = 0; i < sizes.size(); ++i)
    arguments.emplace_back(static_cast<const char*>(node.kernelParams[i]), sizes[i]);
}

KernelNode KernelCall::node() {
  addresses_.clear();
  for (std::string& bytes : arguments) addresses_.push_back(bytes.data());
  node_.kernelParams = addresses_.data();
  node_.extra = nullptr;
  return node_;
}

}  // namespace detshim
