// A graph can be cloned, embedded and instantiated many times, and the copies can run at once. So each
// executable gets launch ids and scratch of its own at the moment when it is made from a graph, or updated
// from one.
#pragma once

#include <cuda.h>

#include <functional>

#include "runtime/recording.h"

namespace detshim {

// `call` makes or updates `*executable` from `graph`, or with a `child`, that one node of it.
CUresult with_own_resources(const CUgraphExec* executable, bool exists, CUgraphNode child, CUgraph graph,
                            const std::function<CUresult()>& call);

// For a plan that goes straight into one of its nodes. It lasts as long as the executable may run.
NodeMemory& memory_in(CUgraphExec executable, CUgraphNode node);

void forget_executable(CUgraphExec executable);

}  // namespace detshim
