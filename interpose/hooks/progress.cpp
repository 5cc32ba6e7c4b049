// The ways in which a program learns that the GPU's work is done. Copies are in memory.cpp.
#include "interpose/binding/define.h"
#include "interpose/launch/failures.h"
#include "interpose/launch/gate.h"
#include "interpose/launch/waiting.h"
#include "interpose/report/log.h"
#include "interpose/report/summary.h"

namespace detshim {
namespace {

// Gives `enqueue` a record that the driver's one call frees.
template <class Call, class Enqueue>
CUresult with_record(const Call& call, const Enqueue& enqueue) {
  auto* record = new Call(call);
  const CUresult status = enqueue(record);
  if (status != CUDA_SUCCESS) delete record;
  return status;
}

}  // namespace

// For a function of at most three integers and pointers.
CUresult on_wait(CUresult (*real)(void*, void*, void*), void* first, void* second, void* third) {
  const CUresult status = real(first, second, third);
  report_failures();
  return status;
}

// A tuner that detshim does not know looks like any program that reads a time.
CUresult on_elapsed_time(CUresult (*real)(void*, void*, void*), void* time, void* start, void* end) {
  static Tally& counter = tally(Outcome::clean, kTimings, "the program read the time between two events");
  counter.add();
  return on_wait(real, time, start, end);
}

CUresult on_graph_launch(CUresult (*real)(void*, void*), void* graph, void* stream) {
  const Passage passage;
  const CUresult status = real(graph, stream);
  report_failures();
  return status;
}

// A captured one is seen to when its graph is instantiated. The older version has no `mode`, and ignores it.
CUresult on_host_function(CUresult (*real)(CUstream, CUhostFn, void*, unsigned), CUstream stream,
                          CUhostFn function, void* data, unsigned mode) {
  note_waiting_work();
  if (!function || !rewriter::failure_notes.load() || is_capturing(stream))
    return real(stream, function, data, mode);
  const auto run_once = [](void* call) {
    HostCall::run(std::unique_ptr<HostCall>(static_cast<HostCall*>(call)).get());
  };
  return with_record(HostCall{function, data},
                     [&](void* record) { return real(stream, run_once, record, mode); });
}

CUresult on_host_function_ptsz(CUresult (*real)(CUstream, CUhostFn, void*, unsigned), CUstream stream,
                               CUhostFn function, void* data, unsigned mode) {
  return on_host_function(real, stream ? stream : CU_STREAM_PER_THREAD, function, data, mode);
}

CUresult on_stream_callback(CUresult (*real)(CUstream, CUstreamCallback, void*, unsigned), CUstream stream,
                            CUstreamCallback function, void* data, unsigned flags) {
  using Call = std::pair<CUstreamCallback, void*>;
  note_waiting_work();
  if (!function || !rewriter::failure_notes.load()) return real(stream, function, data, flags);
  const auto run_once = [](CUstream own, CUresult status, void* record) {
    const std::unique_ptr<Call> call(static_cast<Call*>(record));
    best_effort(report_failures);
    call->first(own, status, call->second);
  };
  return with_record(Call{function, data},
                     [&](void* record) { return real(stream, run_once, record, flags); });
}

DETSHIM_PROGRESS_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim
