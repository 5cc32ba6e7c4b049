// A launch of flash attention's gradient, as a job for detshim's own kernel.
#pragma once

#include <optional>

#include "kernel_db/arguments.h"
#include "replacements/primitives/attention_grad.h"

namespace detshim {

// Nothing if the signature does not say enough, or the launch is deterministic already, or has dropout, ALiBi
// or the like.
std::optional<attention_grad::Job> flash_job(const Arguments& arguments);

}  // namespace detshim
