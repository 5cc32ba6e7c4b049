// Under its flag, XLA has two passes that turn scatters into slow, deterministic code. This makes them pass
// over the scatters that suit the rewriter, one by one, and leaves them all others.
#pragma once

#include "interpose/loader/modules.h"

namespace detshim {

// False, with nothing changed, unless `module` holds these passes as detshim knows them.
bool steer_scatter_passes(const Module& module, bool has_plain_complex_sums);

}  // namespace detshim
