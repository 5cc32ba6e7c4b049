#include "interpose/steer/cudnn/attention.h"

#include <algorithm>
#include <numeric>

#include "base/formatted.h"
#include "formats/settings.h"
#include "interpose/launch/contexts.h"
#include "interpose/launch/dispatch.h"
#include "interpose/report/log.h"
#include "interpose/report/summary.h"
#include "interpose/steer/cudnn/attention_graph.h"
#include "interpose/steer/cudnn/decoding.h"
#include "interpose/steer/cudnn/stored_plans.h"
#include "replacements/primitives/attention_decoding.h"

namespace detshim::cudnn {

// With neither a graph nor a failure, cuDNN's deterministic kernels run.
struct SteeredAttention {
  std::optional<AttentionGraph> graph{};
  std::optional<Library::Owned> ordered_product{};  // if the program did not ask for those itself
  std::int64_t accumulator_id = 0;                  // which the graph then lacks
  std::string failure{};
};

namespace {

constexpr int kHopper = 90;
constexpr int kMostWorkspaceGiB = 16;

// Before cuDNN 9 the front end has another shape for it.
constexpr std::size_t kOldestForAttention = 90000;

// The last product, writing the queries' gradient itself.
Library::Owned ordered_product(const Library& library, const AtomicEnding& ending) {
  const auto& scores = (*ending.product->child(kMatmulA))[kTensorDimensions].integers;
  const double gibibytes = std::accumulate(scores.begin(), scores.end(), 2.0, std::multiplies()) / (1 << 30);
  if (gibibytes > kMostWorkspaceGiB) {
    throw Declined(formatted("cuDNN's deterministic kernels would need {:.0f} GiB, and the limit is {}",
                             gibibytes, kMostWorkspaceGiB));
  }
  // The front end has destroyed its own by now.
  const auto kind = ending.product->child(kMatmulKind);
  expect(kind != nullptr, "a precision for its last product");
  expect_only(*kind, {kMatmulPrecision});
  const auto precision = static_cast<DataType>(kind->integer(kMatmulPrecision, kFloat));
  const auto options = library.create(kMatmulOptions);
  check(library.set_attribute(options.get(), kMatmulPrecision, kTypeDataType, 1, &precision),
        "describe a product");
  check(library.finalize(options.get()), "describe a product");

  auto product = library.create(kMatmul);
  for (const auto& [name, value] : ending.product->attributes) {
    const auto tensor = name == kMatmulC ? ending.copy->child(kPointwiseY) : ending.product->child(name);
    expect(name == kMatmulKind || (tensor && find_record(tensor->descriptor) == tensor),
           "its last product's tensors any more");
    Descriptor given = name == kMatmulKind ? options.get() : tensor->descriptor;
    check(library.set_attribute(product.get(), static_cast<Attribute>(name), kTypeDescriptor, 1,
                                static_cast<const void*>(&given)),
          "describe a product");
  }
  check(library.finalize(product.get()), "describe a product");
  return product;
}

SteeredAttention steer(const Library& library, std::span<const std::shared_ptr<Record>> operations,
                       const AtomicEnding& ending) {
  SteeredAttention steered;
  try {
    const AttentionGraph graph(operations, ending);
    expect(can_run(graph.shape(), kHopper), "sizes and strides that detshim's kernel takes");
    return {graph};
  } catch (const Declined& declined) {
    log(LogLevel::debug,
        formatted("attention is left to cuDNN's deterministic kernels: {}", declined.what()));
  }
  try {
    steered.ordered_product = ordered_product(library, ending);
    steered.accumulator_id = ending.product->child(kMatmulC)->integer(kTensorId, 0);
  } catch (const std::runtime_error& error) {
    steered.failure = error.what();
  }
  return steered;
}

// cuDNN refuses a tensor that its plan does not have.
Bindings without(Bindings data, std::int64_t id) {
  if (data.says_more)
    throw std::runtime_error(
        "attention's deterministic plan cannot take other shapes than its graph's; use "
        "DETSHIM_DISABLE=cudnn.attention");
  const auto place = std::ranges::find(data.ids, id) - data.ids.begin();
  if (place >= std::ssize(data.ids) || place >= std::ssize(data.pointers)) return data;
  data.ids.erase(data.ids.begin() + place);
  data.pointers.erase(data.pointers.begin() + place);
  return data;
}

}  // namespace

bool fixes_attention() {
  try {
    return !settings().disables(kCudnnAttention) && !has_mixed_gpus() && architecture_in(nullptr) == kHopper;
  } catch (const DriverError&) {
    return false;
  }
}

Status set_operations(SetAttribute real, Record& graph, std::span<const Descriptor> operations) {
  std::vector<Descriptor> given(operations.begin(), operations.end());
  const auto& records = graph[kGraphOperations].records;
  graph.attention = nullptr;
  if (is_attention_gradient(records) && fixes_attention() &&
      Library::of(real).version() >= kOldestForAttention) {
    const auto ending = atomic_ending_of(records);
    graph.attention = std::make_shared<SteeredAttention>(ending ? steer(Library::of(real), records, *ending)
                                                                : SteeredAttention{});
    if (const auto& product = graph.attention->ordered_product;
        ending && product && settings().mode != Mode::audit) {
      std::erase(given, ending->copy->descriptor);
      std::ranges::replace(given, ending->product->descriptor, product->get());
    }
  } else if (is_decoding(graph) && fixes_attention() && settings().mode != Mode::audit) {
    if (auto own = own_decoding_of(Library::of(real), graph))
      graph.attention = std::make_shared<SteeredAttention>(SteeredAttention{std::move(own)});
  }
  return real(graph.descriptor, kGraphOperations, kTypeDescriptor, std::ssize(given),
              static_cast<const void*>(given.data()));
}

void note_stored_plan(Record& plan, std::string_view json) {
  const auto operations = stored_attention_gradient(json);
  const bool is_ordered =
      is_attention_gradient(operations) && !atomic_ending_of(operations) && fixes_attention();
  plan.attention = is_ordered ? std::make_shared<SteeredAttention>() : nullptr;
}

std::int64_t workspace_bytes(const SteeredAttention& attention) {
  if (!attention.graph || settings().mode == Mode::audit) return 0;
  const attention_grad::Job& shape = attention.graph->shape();
  return attention.graph->is_gradient() ? workspace_bytes(shape) : attention_decoding::bytes_for_parts(shape);
}

Status run_attention(Execute real, Handle handle, const Record& plan, Descriptor pack) {
  const SteeredAttention& attention = *plan.attention;
  if (attention.graph && !attention.graph->is_gradient())
    return run_decoding(real, handle, *attention.graph, plan, pack);
  const auto original = [&] { return real(handle, plan.descriptor, pack); };
  try {
    if (!attention.failure.empty()) throw Declined(attention.failure);
    const bool is_left =
        (attention.graph || attention.ordered_product) && count_if_left_alone(kCudnnAttention);
    if (is_left || !attention.graph) {
      // Their atomics only hand out tiles, or serve a gradient that this graph lacks.
      const Vouching vouching;
      if (is_left || !attention.ordered_product) return original();
      static Tally& steered = tally(Outcome::steered, kCudnnAttention, "cuDNN's deterministic kernels");
      steered.add();
      return execute_on(real, handle, plan.descriptor, without(bindings_in(pack), attention.accumulator_id));
    }
    const attention_grad::Job job = attention.graph.value().bind(bindings_in(pack));
    if (workspace_bytes(job) > 0 && !(job.workspace && plan.was_asked_for_workspace))
      throw Declined("its mask is not aligned, and its call has no workspace for a copy");
    enqueue_replacement(Library::of(real).stream_of(handle), [&job](Queue& queue) {
      if (!can_run(job, queue.context().architecture()))
        throw Declined("a tensor is not aligned to 16 bytes");
      run(queue, job);
    });
    static Tally& replaced = tally(Outcome::redirected, kCudnnAttention, "detshim's own kernel");
    replaced.add();
    return kSuccess;
  } catch (const Declined& declined) {
    tally(
        Outcome::not_fixed, kCudnnAttention,
        formatted("{}; in PyTorch, avoid cuDNN's attention with torch.backends.cuda.enable_cudnn_sdp(False)",
                  declined.what()))
        .add();
    return original();
  }
}

}  // namespace detshim::cudnn
