// Writes the PTX of a kernel whose updates are deferred.
#pragma once

#include "rewrite/analysis/deferral.h"
#include "rewrite/launch/emitted.h"

namespace detshim::rewriter {

Emitted emit(const ptx::Module& module, const ptx::Deferral& plan, bool is_verified = false);

}  // namespace detshim::rewriter
