// A plan's launches, kept to become the kernel nodes of a graph.
#pragma once

#include <cuda.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/captured_scratch.h"

namespace detshim {

using KernelNode = CUDA_KERNEL_NODE_PARAMS_v2;

// A launch with copies of its arguments.
class KernelCall {
 public:
  // Throws DriverError.
  KernelCall(CUfunction function, const CUlaunchConfig& config, void* const* parameters);
  explicit KernelCall(const KernelNode& node);

  // It refers to this.
  [[nodiscard]] KernelNode node();

  std::vector<std::string> arguments;

 private:
  KernelNode node_;
  std::vector<void*> addresses_;
};

// What one of the program's nodes keeps from one plan to the next. Its plans never run at the same time.
struct NodeMemory {
  std::recursive_mutex mutex;
  std::vector<std::shared_ptr<const CapturedRange>> scratch;
  std::shared_ptr<const unsigned long long> launch_id;
  std::map<CUgraphNode, std::vector<void*>> shown_arguments;  // for a program that reads a node back
};

struct Recording {
  NodeMemory& memory;
  bool may_use_scratch = true;
  std::vector<KernelCall> calls{};
  std::vector<const CapturedRange*> leased{};
};

}  // namespace detshim
