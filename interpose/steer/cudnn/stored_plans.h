// Reads the JSON in which cuDNN stores a plan.
#pragma once

#include <string_view>

#include "interpose/steer/cudnn/records.h"

namespace detshim::cudnn {

// Only its products, reductions and copies, and only their tensors' ids and types. None if the plan is not
// for attention's gradient, or is written in a way that this does not know.
std::vector<std::shared_ptr<Record>> stored_attention_gradient(std::string_view json);

}  // namespace detshim::cudnn
