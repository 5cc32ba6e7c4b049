// One launch of the program's, whichever entry point or graph node it came from.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/launch_shape.h"

namespace detshim {

struct Launch {
  CUfunction handle;      // or a CUkernel
  CUlaunchConfig config;  // its stream is never the null stream of a per-thread entry point
  void** parameters;
  void** extra;

  [[nodiscard]] std::uint64_t grid_blocks() const {
    return std::uint64_t{config.gridDimX} * config.gridDimY * config.gridDimZ;
  }
  [[nodiscard]] LaunchShape shape() const {
    return {{config.gridDimX, config.gridDimY, config.gridDimZ},
            {config.blockDimX, config.blockDimY, config.blockDimZ}};
  }
  [[nodiscard]] std::span<const CUlaunchAttribute> attributes() const {
    return {config.attrs, config.attrs ? config.numAttrs : 0};
  }

  // Of its arguments, which may be in `extra`. Throws Declined if they are not all there.
  [[nodiscard]] std::vector<const void*> addresses(std::span<const std::size_t> offsets,
                                                   std::span<const std::size_t> sizes) const;
};

}  // namespace detshim
