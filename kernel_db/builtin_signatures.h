// The files in signatures/, compiled in. cmake/Sources.cmake generates the definition.
#pragma once

#include <span>
#include <string_view>
#include <utility>

namespace detshim {

// Pairs of file name and content.
std::span<const std::pair<std::string_view, std::string_view>> builtin_signatures();

}  // namespace detshim
