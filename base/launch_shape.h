#pragma once

#include <array>

namespace detshim {

using Grid = std::array<unsigned, 3>;

struct LaunchShape {
  Grid grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
};

}  // namespace detshim
