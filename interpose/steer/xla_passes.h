// Under its flag, XLA has two passes that make a scatter deterministic and slow: one sorts its updates, and
// the next turns what is left into a loop. This has them follow xla_scatters.h's choice for each scatter.
#pragma once

#include "interpose/loader/modules.h"
#include "interpose/steer/xla_scatters.h"

namespace detshim {

// False, with nothing changed, unless `module` holds these passes as detshim knows them.
bool steer_scatter_passes(const Module& module, Rewriting rewriting);

}  // namespace detshim
