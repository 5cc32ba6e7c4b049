// Hands a whole cuDNN convolution call to detshim's own kernels. Shared by both of cuDNN's interfaces.
#pragma once

#include <functional>
#include <optional>

#include "interpose/steer/cudnn/library.h"
#include "replacements/ops/convolution/op.h"

namespace detshim::cudnn {

// Runs `job` in place of an atomic algorithm. If there is no job or it cannot run, calls `original` and
// reports.
Status replace_atomic_convolution(const Library& library, Handle handle,
                                  const std::optional<Convolution>& job,
                                  const std::function<Status()>& original);

// Reports that the engine depends on how much workspace the program had.
void report_passed_over_engine();

}  // namespace detshim::cudnn
