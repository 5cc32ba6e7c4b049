#include "interpose/steer/cudnn/own_convolution.h"

#include "formats/settings.h"
#include "interpose/launch/contexts.h"
#include "interpose/report/summary.h"
#include "kernel_db/arguments.h"

namespace detshim::cudnn {

Status replace_atomic_convolution(const Library& library, Handle handle,
                                  const std::optional<Convolution>& job,
                                  const std::function<Status()>& original) {
  try {
    if (!job)
      throw Declined("an atomic algorithm ran on a form of convolution that detshim has no kernel for");
    enqueue_replacement(library.stream_of(handle), [&job](Queue& queue) { convolve(queue, *job); });
    static Tally& replaced = tally(Outcome::redirected, kConvolutionSteering,
                                   "detshim's own kernel in place of an atomic algorithm");
    replaced.add();
    return kSuccess;
  } catch (const Declined& declined) {
    const Status status = original();
    if (status == kSuccess) tally(Outcome::not_fixed, kConvolutionSteering, declined.what()).add();
    return status;
  }
}

void report_passed_over_engine() {
  tally(Outcome::not_fixed, kConvolutionSteering,
        "the program had too little workspace for the first deterministic engine, so results can depend on "
        "free "
        "memory; free some, or raise DETSHIM_SCRATCH")
      .add();
}

}  // namespace detshim::cudnn
