#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/formatted.h"

namespace detshim {

// Such as "1 launch" or "2 launches".
inline std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural_ending = "s") {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : plural_ending);
}

}  // namespace detshim
