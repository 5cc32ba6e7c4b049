#include "interpose/steer/cudnn/execution.h"

#include "base/handle_cache.h"
#include "formats/settings.h"
#include "interpose/launch/contexts.h"
#include "interpose/launch/dispatch.h"
#include "interpose/lock/choices.h"
#include "interpose/report/summary.h"
#include "interpose/steer/cudnn/attention.h"
#include "interpose/steer/cudnn/engine_choice.h"
#include "interpose/steer/cudnn/own_convolution.h"
#include "interpose/steer/cudnn/packs.h"
#include "interpose/steer/cudnn/records.h"
#include "kernel_db/arguments.h"

namespace detshim::cudnn {
namespace {

// The plans that are their convolution's choice and have run, with their counter. A training step has
// hundreds, whose records are seldom in the cache.
constinit HandleCache<Tally> settled_plans;

std::optional<Convolution> job_for(const GraphConvolution& convolution, Descriptor pack) {
  if (!convolution.geometry || convolution.is_fused) return std::nullopt;
  const Bindings& data = bindings_in(pack);
  const Convolution job{*convolution.geometry,  convolution.alpha,      convolution.beta,
                        data[convolution.x_id], data[convolution.w_id], data[convolution.y_id]};
  return job.x && job.w && job.y ? std::optional(job) : std::nullopt;
}

// Runs the plan that the program passed over, with scratch as its workspace.
bool run_on_scratch(Execute real, Handle handle, const Candidate& first, Descriptor pack) {
  bool ran = false;
  const auto run = [&](Queue& queue) {
    const auto scratch = queue.scratch(first.workspace_bytes);
    if (!scratch && first.workspace_bytes > 0) return;
    Bindings data = bindings_in(pack);
    data.workspace = scratch.data();
    const Vouching vouching;
    ran = execute_on(real, handle, first.plan, data) == kSuccess;
  };
  try {
    enqueue(Library::of(real).stream_of(handle), run);
  } catch (const Declined&) {
    return false;
  }
  return ran;
}

[[gnu::noinline]] Status run_by_its_record(Execute real, Handle handle, Descriptor plan, Descriptor pack) {
  const auto original = [&] { return real(handle, plan, pack); };
  const auto record = find_record(plan);
  if (record && record->attention) return run_attention(real, handle, *record, pack);
  if (!record || record->config_serial == 0) return original();
  // cuDNN does not mark its attention gradient, which varies, so only a convolution's mark is believed.
  std::optional<Vouching> vouching;
  if (record->deterministic == true && record->convolution) vouching.emplace();
  if (settings().leaves_alone(kConvolutionSteering)) return original();

  if (record->contender) {
    const Status status = original();
    if (status != kSuccess) return status;
    // From now on, no plan may run that is not a contender.
    record->choice->begin_run(record->config_serial);
    detshim::record(record->contender->choice, record->contender->spelling);
    return status;
  }
  bool is_settled = true;
  if (record->choice) {
    const auto verdict = record->choice->begin_run(record->config_serial);
    if (!verdict.may_run) return Library::of(real).not_supported();
    const bool takes_own_kernel = record->choice->takes_own_kernel() && record->convolution;
    if (const auto job = takes_own_kernel ? job_for(*record->convolution, pack) : std::nullopt)
      return replace_atomic_convolution(Library::of(real), handle, job, original);
    if (verdict.first && run_on_scratch(real, handle, *verdict.first, pack)) {
      record->choice->keep_first();
      tally(Outcome::steered, kConvolutionSteering,
            "first deterministic engine, with scratch as its workspace")
          .add();
      return kSuccess;
    }
    if (verdict.passes_over_first) report_passed_over_engine();
    is_settled = !verdict.passes_over_first;
  }
  if (record->deterministic == true) {
    const Status status = original();
    if (!record->choice) return status;
    if (status != kSuccess) {
      record->choice->run_failed(record->config_serial);
      return status;
    }
    static Tally& steered = tally(Outcome::steered, kConvolutionSteering, "first deterministic engine");
    steered.add();
    if (is_settled) settled_plans.insert(plan, &steered);
    return status;
  }
  if (record->convolution)
    return replace_atomic_convolution(Library::of(real), handle, job_for(*record->convolution, pack),
                                      original);
  if (record->deterministic == false) {
    tally(Outcome::not_fixed, "cudnn.graph",
          "cuDNN marks the engine as nondeterministic, and it is not a convolution's")
        .add();
  }
  return original();
}

}  // namespace

void forget_plan(Descriptor plan) {
  if (settled_plans.find(plan)) settled_plans.insert(plan, nullptr);
}

[[gnu::hot]] Status on_execute(Execute real, Handle handle, Descriptor plan, Descriptor pack) {
  Tally* counter = settled_plans.find(plan);
  if (!counter) return run_by_its_record(real, handle, plan, pack);
  const Vouching vouching;
  const Status status = real(handle, plan, pack);
  if (status == kSuccess) {
    counter->add();
  } else if (const auto record = find_record(plan)) {
    forget_plan(plan);
    record->choice->run_failed(record->config_serial);
  }
  return status;
}

}  // namespace detshim::cudnn
