// A graph can be cloned, embedded and instantiated many times, and the copies can run at once. So each
// executable gets stamps and scratch of its own at the moment when it is made from a graph, or updated from
// one.
#pragma once

#include <cuda.h>

#include <functional>

#include "rewrite/accumulate/job.h"

namespace detshim {

// `call` makes or updates `*executable` from `graph`, or with a `child`, that one node of it.
CUresult with_own_resources(const CUgraphExec* executable, bool exists, CUgraphNode child, CUgraph graph,
                            const std::function<CUresult()>& call);

// For a rewritten kernel that is put into one node of an executable. Throws Declined.
rewriter::Word stamp_in(CUgraphExec executable, CUgraphNode node);

CUresult on_destroy_executable(CUresult (*real)(CUgraphExec), CUgraphExec executable);

// Every form of these has at most three more integers and pointers.
template <class First, class Second>
using GraphCall = CUresult (*)(First, Second, void*, void*, void*);

inline CUresult on_instantiate(GraphCall<CUgraphExec*, CUgraph> real, CUgraphExec* executable, CUgraph graph,
                               void* third, void* fourth, void* fifth) {
  return with_own_resources(executable, false, nullptr, graph,
                            [&] { return real(executable, graph, third, fourth, fifth); });
}

inline CUresult on_update(GraphCall<CUgraphExec, CUgraph> real, CUgraphExec executable, CUgraph graph,
                          void* third, void* fourth, void* fifth) {
  return with_own_resources(&executable, true, nullptr, graph,
                            [&] { return real(executable, graph, third, fourth, fifth); });
}

inline CUresult on_update_child(CUresult (*real)(CUgraphExec, CUgraphNode, CUgraph), CUgraphExec executable,
                                CUgraphNode node, CUgraph graph) {
  return with_own_resources(&executable, true, node, graph, [&] { return real(executable, node, graph); });
}

}  // namespace detshim
