// The ways in which a program learns that the GPU's work is done. It may then use a rewritten kernel's result
// and launch nothing more, so that kernel's failures are reported first. Copies do so in
// inspect/memory_hooks.cpp.
#pragma once

#include <cuda.h>

#include "interpose/launch/gate.h"
#include "interpose/launch/rewrites.h"

namespace detshim {

// For a function of at most three integers and pointers.
inline CUresult on_wait(CUresult (*real)(void*, void*, void*), void* first, void* second, void* third) {
  const CUresult status = real(first, second, third);
  report_failures();
  return status;
}

inline CUresult on_graph_launch(CUresult (*real)(void*, void*), void* graph, void* stream) {
  const Passage passage;
  const CUresult status = real(graph, stream);
  report_failures();
  return status;
}

// A function of the program's that the driver is to call.
struct HostCall {
  CUhostFn function;
  void* data;

  static void run(void* call) noexcept;
};

CUresult on_host_function(CUresult (*real)(CUstream, CUhostFn, void*), CUstream stream, CUhostFn function,
                          void* data);
CUresult on_host_function_ptsz(CUresult (*real)(CUstream, CUhostFn, void*), CUstream stream,
                               CUhostFn function, void* data);
CUresult on_stream_callback(CUresult (*real)(CUstream, CUstreamCallback, void*, unsigned), CUstream stream,
                            CUstreamCallback function, void* data, unsigned flags);

}  // namespace detshim
