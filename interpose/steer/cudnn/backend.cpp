// Steers the making of plans in cuDNN's backend (graph) interface. engine_choice.h has the rules.
#include <algorithm>
#include <iterator>

#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/launch/dispatch.h"
#include "interpose/report/summary.h"
#include "interpose/steer/cudnn/attention.h"
#include "interpose/steer/cudnn/decoding.h"
#include "interpose/steer/cudnn/engine_choice.h"
#include "interpose/steer/cudnn/engine_order.h"
#include "interpose/steer/cudnn/execution.h"
#include "interpose/steer/cudnn/locked_engines.h"
#include "interpose/steer/cudnn/packs.h"
#include "interpose/steer/cudnn/records.h"

namespace detshim::cudnn {
namespace {

std::shared_ptr<Record> graph_of(const Record& config) {
  if (auto graph = config.child(kHeuristicsGraph)) return graph;
  const auto engine = config.child(kConfigEngine);
  return engine ? engine->child(kEngineGraph) : nullptr;
}

std::shared_ptr<EngineChoice> choice_for(const Record& heuristics, Record& graph,
                                         const GraphConvolution& convolution, bool takes_own_kernel) {
  // TensorFlow builds the graph anew to ask for the fallback list.
  thread_local std::weak_ptr<EngineChoice> latest;
  if (!graph.choice) {
    const auto earlier = latest.lock();
    const bool is_fallback =
        std::ranges::count(heuristics[kHeuristicsMode].integers, kFallbackHeuristics) > 0;
    const bool carries_on = is_fallback && earlier && earlier->is_open_for(convolution.geometry);
    graph.choice =
        carries_on ? earlier : std::make_shared<EngineChoice>(convolution.geometry, takes_own_kernel);
  }
  latest = graph.choice;
  return graph.choice;
}

// A list of values as cuDNN must see it.
class Values {
 public:
  Values(ValueType type, std::int64_t count, const void* values) : given_(const_cast<void*>(values)) {
    if (type != kTypeDescriptor || count <= 0 || !values) return;
    const std::span names(static_cast<const Descriptor*>(values), count);
    if (std::ranges::equal(names, names, {}, {}, descriptor_behind)) return;
    std::ranges::transform(names, std::back_inserter(behind_), descriptor_behind);
  }

  void* data() { return behind_.empty() ? given_ : static_cast<void*>(behind_.data()); }

 private:
  void* given_;
  std::vector<Descriptor> behind_;
};

Status destroy_unless_adopted(OnDescriptor destroy, const Record& record) {
  const bool is_adopted = record.choice && record.choice->adopt_or_forget(record.descriptor, destroy);
  return is_adopted ? kSuccess : destroy(record.descriptor);
}

// Makes the program's descriptor a name for `config`.
std::shared_ptr<Record> give_name(Descriptor name, Library::Owned config) {
  if (const auto earlier = take_record(name); earlier && earlier->descriptor != name)
    destroy_unless_adopted(config.get_deleter(), *earlier);
  auto record = make_record(name);
  record->descriptor = config.release();
  return record;
}

Status get_workspace_size(GetAttribute real, Descriptor plan, ValueType type, std::int64_t capacity,
                          std::int64_t* count, void* values) {
  const Status status = real(plan, kPlanWorkspaceSize, type, capacity, count, values);
  const auto record = status == kSuccess && capacity > 0 && values ? find_record(plan) : nullptr;
  if (record && record->attention) {
    auto& bytes = *static_cast<std::int64_t*>(values);
    bytes = std::max(bytes, workspace_bytes(*record->attention));
    record->was_asked_for_workspace = true;
  }
  return status;
}

}  // namespace

[[gnu::hot]] Status on_set_attribute(SetAttribute real, Descriptor descriptor, Attribute name, ValueType type,
                                     std::int64_t count, const void* values) {
  if (name == kGraphOperations && type == kTypeDescriptor && count > 0 && values) {
    record_attribute(descriptor, name, type, count, values);
    return set_operations(real, *make_record(descriptor),
                          {static_cast<const Descriptor*>(values), static_cast<std::size_t>(count)});
  }
  const bool is_pack = is_for_a_pack(name);
  const Status status =
      is_pack ? real(descriptor, name, type, count, values)
              : real(descriptor_behind(descriptor), name, type, count, Values(type, count, values).data());
  if (status != kSuccess || count <= 0 || !values) return status;
  if (is_pack) {
    record_in_pack(descriptor, name, count, values);
  } else {
    record_attribute(descriptor, name, type, count, values);
  }
  if (name == kPlanJson)
    note_stored_plan(*make_record(descriptor),
                     {static_cast<const char*>(values), static_cast<std::size_t>(count)});
  return status;
}

Status on_get_attribute(GetAttribute real, Descriptor descriptor, Attribute name, ValueType type,
                        std::int64_t capacity, std::int64_t* count, void* values) {
  if (name == kPlanWorkspaceSize) return get_workspace_size(real, descriptor, type, capacity, count, values);
  const bool lists_engines = name == kHeuristicsResults && type == kTypeDescriptor && capacity > 0 && values;
  const auto heuristics = lists_engines ? find_record(descriptor) : nullptr;
  const auto graph = heuristics ? heuristics->child(kHeuristicsGraph) : nullptr;
  const auto convolution = convolution_in(graph.get());
  if (graph && graph->attention) {
    for (Descriptor config : std::span(static_cast<Descriptor*>(values), capacity))
      make_record(config)->attributes[kHeuristicsGraph].records = {graph};
  }
  const bool is_steered = convolution
                              ? !count_if_left_alone(kConvolutionSteering)
                              : graph && is_decoding(*graph) && !settings().leaves_alone(kCudnnAttention);
  if (!is_steered) {
    return real(descriptor_behind(descriptor), name, type, capacity, count,
                Values(type, capacity, values).data());
  }
  Listing listing;
  const Library& library = Library::of(real);
  const Status status =
      convolution ? list_deterministic_first(library, descriptor, convolution->geometry, listing,
                                             unmarked_engines(library.version(), convolution->direction))
                  : list_deterministic_first(library, descriptor, std::nullopt, listing);
  if (status != kSuccess) return status;
  const std::span names(static_cast<Descriptor*>(values), std::min(capacity, std::ssize(listing.configs)));
  // cuDNN has its own error for a list with a hole.
  if (std::ranges::count(names, nullptr) > 0) return real(descriptor, name, type, capacity, count, values);
  if (count) *count = std::ssize(names);
  std::vector<Contender> contenders;
  std::shared_ptr<EngineChoice> choice;
  if (convolution) {
    contenders = apply_lock(library, *heuristics, *convolution, listing);
    choice = choice_for(*heuristics, *graph, *convolution, listing.takes_own_kernel);
  } else {
    put_atomic_decoding_last(library, listing);
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto record = give_name(names[i], std::move(listing.configs[i]));
    record->attributes[kHeuristicsGraph].records = {graph};
    record->choice = choice;
    if (i < contenders.size()) record->contender = std::make_shared<Contender>(contenders[i]);
  }
  return kSuccess;
}

[[gnu::hot]] Status on_finalize(OnDescriptor real, Descriptor descriptor) {
  if (is_known_pack(descriptor)) return real(descriptor);
  // Building a plan makes launch calls that run nothing.
  const Vouching vouching;
  const auto plan = find_record(descriptor);
  const Status status = real(plan ? plan->descriptor : descriptor);
  const auto config = plan && status == kSuccess ? plan->child(kPlanConfig) : nullptr;
  if (!config) return status;
  const Library& library = Library::of(real);
  plan->config_serial = config->serial;
  const auto graph = graph_of(*config);
  plan->convolution = convolution_in(graph.get());
  plan->attention = graph ? graph->attention : nullptr;
  plan->deterministic = is_deterministic(
      library, config->descriptor,
      plan->convolution ? unmarked_engines(library.version(), plan->convolution->direction) : Engines());
  if (!config->choice) return status;
  const std::int64_t workspace_bytes =
      library.number_in(descriptor, kPlanWorkspaceSize, kTypeInt64, "get a plan's workspace size");
  config->choice->add(
      {descriptor, config->descriptor, config->serial, workspace_bytes, plan->deterministic == true});
  plan->choice = config->choice;
  plan->contender = config->contender;
  return status;
}

[[gnu::hot]] Status on_destroy(OnDescriptor real, Descriptor descriptor) {
  const auto record = forget_pack(descriptor) ? nullptr : take_record(descriptor);
  if (!record) return real(descriptor);
  forget_plan(descriptor);
  const Status status = destroy_unless_adopted(real, *record);
  return record->descriptor == descriptor ? status : real(descriptor);
}

DETSHIM_CUDNN_BACKEND_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim::cudnn
