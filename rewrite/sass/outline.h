// Machine code as PTX that says where values, addresses and control go, so that the rewriter's analysis can
// judge it. It is never compiled, and does not say what is computed.
#pragma once

#include <string>

#include "rewrite/sass/flow.h"

namespace detshim::sass {

struct Outline {
  static constexpr std::string_view kKernel = "%kernel";

  // Throws Declined.
  Outline(const Flow& flow, const KernelCubin& cubin);

  std::string text;
  std::vector<int> steps;        // by line of the kernel
  std::map<int, int> addresses;  // for each step that reads the address bank, the offset
};

}  // namespace detshim::sass
