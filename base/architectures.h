// Which GPUs this build's kernels run on. A GPU is a number such as 90 for sm_90.
#pragma once

#include <string>
#include <string_view>

namespace detshim {

// As DETSHIM_ARCHITECTURES takes them, in rising order, such as "80,90a".
std::string_view built_architectures();

// Whether machine code for `architectures`, with PTX for the last, runs on `gpu`.
bool has_code_for(int gpu, std::string_view architectures = built_architectures());

// The error for a GPU that they lack, with what to do.
std::string no_code_for(int gpu, std::string_view architectures = built_architectures());

}  // namespace detshim
