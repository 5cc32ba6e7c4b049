// The fatbins of detshim's kernels, compiled in. cmake/Sources.cmake generates the definition.
#pragma once

#include <span>
#include <string_view>
#include <utility>

namespace detshim {

// Pairs of file name and content.
std::span<const std::pair<std::string_view, std::string_view>> kernel_images();

// The PTX of rewrite/ptx/injected.cu.
std::span<const std::pair<std::string_view, std::string_view>> injected_code();

}  // namespace detshim
