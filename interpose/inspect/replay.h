// Runs one launch several times from the same state, and compares all the GPU's memory.
#pragma once

#include <functional>

#include "interpose/launch/kernel.h"

namespace detshim::inspect {

// `run` makes the launch, and `number` counts all launches.
CUresult replay(const Launch& launch, const Kernel& kernel, std::uint64_t number,
                const std::function<CUresult()>& run);

}  // namespace detshim::inspect
