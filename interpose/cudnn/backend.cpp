// Steers convolutions in cuDNN's backend (graph) interface. engine_choice.h has the rules.
#include <algorithm>

#include "common/settings.h"
#include "interpose/contexts.h"
#include "interpose/cudnn/engine_choice.h"
#include "interpose/cudnn/engine_order.h"
#include "interpose/cudnn/own_convolution.h"
#include "interpose/cudnn/packs.h"
#include "interpose/cudnn/records.h"
#include "interpose/dispatch.h"
#include "interpose/summary.h"
#include "kernel_db/arguments.h"

namespace detshim::cudnn {
namespace {

std::shared_ptr<Record> graph_of(const Record& config) {
  if (auto graph = config.child(kHeuristicsGraph)) return graph;
  const auto engine = config.child(kConfigEngine);
  return engine ? engine->child(kEngineGraph) : nullptr;
}

std::shared_ptr<EngineChoice> choice_for(const Record& heuristics, Record& graph,
                                         const GraphConvolution& convolution) {
  // TensorFlow builds the graph anew to ask for the fallback list.
  thread_local std::weak_ptr<EngineChoice> latest;
  if (!graph.choice) {
    const auto earlier = latest.lock();
    const bool is_fallback =
        std::ranges::count(heuristics[kHeuristicsMode].integers, kFallbackHeuristics) > 0;
    const bool carries_on = is_fallback && earlier && earlier->is_open_for(convolution.geometry);
    graph.choice = carries_on ? earlier : std::make_shared<EngineChoice>(convolution.geometry);
  }
  latest = graph.choice;
  return graph.choice;
}

std::optional<Convolution> job_for(const GraphConvolution& convolution, Descriptor pack) {
  if (!convolution.geometry || convolution.is_fused) return std::nullopt;
  const Bindings data = bindings_in(pack);
  const Convolution job{*convolution.geometry,  convolution.alpha,      convolution.beta,
                        data[convolution.x_id], data[convolution.w_id], data[convolution.y_id]};
  return job.x && job.w && job.y ? std::optional(job) : std::nullopt;
}

// Runs the plan that the program could not afford, with scratch as its workspace.
bool run_on_scratch(Execute real, Handle handle, const Candidate& first, Descriptor pack) {
  const Library& library = Library::of(real);
  bool ran = false;
  const auto run = [&](Queue& queue) {
    const auto scratch = queue.scratch(first.workspace_bytes);
    if (!scratch) return;
    const Bindings data = bindings_in(pack);
    const auto own_pack = library.create(kVariantPack);
    const auto set = [&](Attribute name, ValueType type, std::int64_t count, const void* values) {
      return library.set_attribute(own_pack.get(), name, type, count, values) == kSuccess;
    };
    void* workspace = scratch.data();
    const Vouching vouching;
    ran = set(kPackIds, kTypeInt64, std::ssize(data.ids), data.ids.data()) &&
          set(kPackPointers, kTypePointer, std::ssize(data.pointers),
              static_cast<const void*>(data.pointers.data())) &&
          set(kPackWorkspace, kTypePointer, 1, static_cast<const void*>(&workspace)) &&
          library.finalize(own_pack.get()) == kSuccess &&
          real(handle, first.plan, own_pack.get()) == kSuccess;
  };
  try {
    enqueue(library.stream_of(handle), run);
  } catch (const Declined&) {
    return false;
  }
  return ran;
}

}  // namespace

Status on_set_attribute(SetAttribute real, Descriptor descriptor, Attribute name, ValueType type,
                        std::int64_t count, const void* values) {
  const Status status = real(descriptor, name, type, count, values);
  if (status != kSuccess || count <= 0 || !values) return status;
  if (is_for_a_pack(name)) {
    record_in_pack(descriptor, name, count, values);
  } else {
    record_attribute(descriptor, name, type, count, values);
  }
  return status;
}

Status on_get_attribute(GetAttribute real, Descriptor descriptor, Attribute name, ValueType type,
                        std::int64_t capacity, std::int64_t* count, void* values) {
  const bool lists_engines = name == kHeuristicsResults && type == kTypeDescriptor && capacity > 0 && values;
  const auto heuristics = lists_engines ? find_record(descriptor) : nullptr;
  const auto graph = heuristics ? heuristics->child(kHeuristicsGraph) : nullptr;
  const auto convolution = convolution_in(graph.get());
  if (!convolution || count_if_left_alone(kConvolutionSteering)) {
    return real(descriptor, name, type, capacity, count, values);
  }
  const std::span configs(static_cast<Descriptor*>(values), capacity);
  std::int64_t listed = 0;
  const Status status =
      list_deterministic_first(Library::of(real), descriptor, convolution->geometry, configs, listed);
  if (status != kSuccess) return status;
  if (count) *count = listed;
  const auto choice = choice_for(*heuristics, *graph, *convolution);
  for (Descriptor config : configs.first(listed)) {
    const auto record = make_record(config);
    record->attributes[kHeuristicsGraph].records = {graph};
    record->choice = choice;
  }
  return kSuccess;
}

Status on_finalize(OnDescriptor real, Descriptor descriptor) {
  // Building a plan makes launch calls that run nothing.
  const Vouching vouching;
  const Status status = real(descriptor);
  const auto plan = status == kSuccess ? find_record(descriptor) : nullptr;
  const auto config = plan ? plan->child(kPlanConfig) : nullptr;
  if (!config) return status;
  const Library& library = Library::of(real);
  plan->deterministic = is_deterministic(library, config->descriptor);
  plan->config_serial = config->serial;
  plan->is_convolution = config->choice || convolution_in(graph_of(*config).get());
  if (!config->choice) return status;
  std::int64_t workspace_bytes = 0;
  std::int64_t count = 0;
  check(library.get_attribute(descriptor, kPlanWorkspaceSize, kTypeInt64, 1, &count, &workspace_bytes),
        "get a plan's workspace size");
  if (!config->choice->admit(
          {descriptor, config->descriptor, config->serial, workspace_bytes, plan->deterministic == true})) {
    return library.not_supported();
  }
  plan->choice = config->choice;
  return status;
}

Status on_destroy(OnDescriptor real, Descriptor descriptor) {
  const auto record = forget_pack(descriptor) ? nullptr : take_record(descriptor);
  if (record && record->choice && record->choice->adopt_or_forget(descriptor, real)) return kSuccess;
  return real(descriptor);
}

Status on_execute(Execute real, Handle handle, Descriptor plan, Descriptor pack) {
  const auto original = [&] { return real(handle, plan, pack); };
  const auto record = find_record(plan);
  if (!record || record->config_serial == 0) return original();
  // cuDNN does not mark its attention gradient, which varies, so only a convolution's mark is believed.
  std::optional<Vouching> vouching;
  if (record->deterministic == true && record->is_convolution) vouching.emplace();
  if (settings().leaves_alone(kConvolutionSteering)) return original();

  if (record->choice) {
    const auto verdict = record->choice->begin_run(record->config_serial);
    if (!verdict.may_run) return Library::of(real).not_supported();
    if (verdict.first && run_on_scratch(real, handle, *verdict.first, pack)) {
      record->choice->keep_first();
      tally(Outcome::steered, kConvolutionSteering,
            "first deterministic engine, with scratch as its workspace")
          .add();
      return kSuccess;
    }
    if (verdict.passes_over_first) report_passed_over_engine();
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
    return status;
  }
  if (const auto convolution = record->is_convolution
                                   ? convolution_in(graph_of(*record->child(kPlanConfig)).get())
                                   : std::nullopt) {
    return replace_atomic_convolution(Library::of(real), handle, job_for(*convolution, pack), original);
  }
  if (record->deterministic == false) {
    tally(Outcome::not_fixed, "cudnn.graph",
          "cuDNN marks the engine as nondeterministic, and it is not a convolution's")
        .add();
  }
  return original();
}

}  // namespace detshim::cudnn
