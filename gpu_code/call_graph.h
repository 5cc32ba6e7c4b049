// The functions of one image. A kernel is as bad as the worst function that it can reach.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "gpu_code/finding.h"

namespace detshim {

struct Function {
  bool is_kernel = false;
  bool calls_through_pointer = false;
  bool looks_back = false;  // as its name tells
  Finding finding{};
  std::vector<std::size_t> parameter_sizes{};
  std::vector<std::string_view> callees{};
  std::string_view code{};
};

using Functions = std::map<std::string_view, Function>;

void visit_kernels(Functions functions, const KernelVisitor& visit);

}  // namespace detshim
