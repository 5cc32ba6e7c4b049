// Runs the plans of cuDNN's backend interface, or what stands in for them.
#pragma once

#include "interpose/steer/cudnn/abi.h"

namespace detshim::cudnn {

// Call it before the address can go to another descriptor.
void forget_plan(Descriptor plan);

Status on_execute(Execute real, Handle handle, Descriptor plan, Descriptor pack);

}  // namespace detshim::cudnn
