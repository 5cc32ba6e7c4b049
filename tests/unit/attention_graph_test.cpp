// detshim's kernel must stand in only for a graph that computes what it does.
#include "interpose/steer/cudnn/attention_graph.h"

#include <boost/test/unit_test.hpp>
#include <limits>

#include "base/declined.h"
#include "interpose/steer/cudnn/stored_plans.h"
#include "replacements/primitives/attention_decoding.h"

namespace detshim::cudnn {
namespace {

struct GraphParts {
  using Node = std::shared_ptr<Record>;
  using Numbers = std::vector<std::int64_t>;

  std::vector<Node> operations;
  std::vector<Node> tensors;
  Bindings data;
  alignas(16) std::array<float, 4> scalars{0.125F, 1, -std::numeric_limits<float>::infinity(), 0};

  Node tensor(const Numbers& sizes, DataType type = kBfloat16, void* place = nullptr) {
    const auto made = tensors.emplace_back(std::make_shared<Record>());
    made->attributes[kTensorId].integers = {std::ssize(tensors)};
    made->attributes[kTensorDataType].integers = {type};
    made->attributes[kTensorDimensions].integers = sizes;
    made->attributes[kTensorStrides].integers = {sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3],
                                                 sizes[3], 1};
    data.ids.push_back(std::ssize(tensors));
    data.pointers.push_back(place ? place : scalars.data());
    return made;
  }
  static Node flagged(Node node, Attribute flag) {
    node->attributes[flag].integers = {1};
    return node;
  }
  Node scalar(int which) {
    return flagged(tensor({1, 1, 1, 1}, kFloat, &scalars.at(which)), kTensorIsByValue);
  }
  Node inner(const Numbers& sizes = {2, 4, 96, 80}) {
    return flagged(tensor(sizes, kFloat), kTensorIsVirtual);
  }
  static Node swapped(Node node) {
    for (const Attribute list : {kTensorDimensions, kTensorStrides})
      std::swap(node->attributes[list].integers[2], node->attributes[list].integers[3]);
    return node;
  }

  Node operation(std::initializer_list<std::pair<Attribute, Node>> roles) {
    operations.push_back(std::make_shared<Record>());
    for (const auto& [role, node] : roles) {
      if (node) operations.back()->attributes[role].records = {node};
    }
    return roles.begin()->second;
  }
  Node pointwise(PointwiseMode mode, const Node& x, const Node& b = {}, const Node& y = {}, int axis = -1,
                 const Node& condition = {}) {
    const auto kind = std::make_shared<Record>();
    kind->attributes[kPointwiseMode].integers = {mode};
    kind->attributes[kPointwiseAxis].integers = {axis};
    return operation({{kPointwiseY, y ? y : inner()},
                      {kPointwiseKind, kind},
                      {kPointwiseX, x},
                      {kPointwiseB, b},
                      {kPointwiseCondition, condition}});
  }
  Node matmul(const Node& a, const Node& b, const Node& c) {
    return operation({{kMatmulC, c}, {kMatmulA, a}, {kMatmulB, b}});
  }
  Node sum(const Node& x, const Node& y, int reduction = kSumReduction) {
    const auto kind = std::make_shared<Record>();
    kind->attributes[kReductionOperator].integers = {reduction};
    return operation({{kReductionY, y}, {kReductionX, x}, {kReductionKind, kind}});
  }
};

// Causal attention with a bias and two heads for each key, in the shape of cuDNN's front end.
struct FrontEndGraph : GraphParts {
  FrontEndGraph() {
    const Numbers for_queries{2, 4, 96, 64};
    const Numbers for_keys{2, 2, 80, 64};
    const Numbers for_rows{2, 4, 96, 1};
    const Node queries = tensor(for_queries);
    const Node keys = swapped(tensor(for_keys));
    const Node upstream = tensor(for_queries);
    const Node scale = scalar(0);
    const Node dots =
        pointwise(kMultiply, sum(pointwise(kMultiply, upstream, tensor(for_queries)), inner(for_rows)),
                  scalar(1), tensor(for_rows, kFloat));
    Node x =
        pointwise(kAdd, pointwise(kMultiply, matmul(queries, keys, inner()), scale), tensor({2, 1, 96, 80}));
    x = pointwise(kSubtract, x, tensor(for_rows, kFloat));
    const Node is_seen =
        pointwise(kAtLeast, pointwise(kIndex, x, {}, {}, 2), pointwise(kIndex, x, {}, {}, 3));
    const Node weights = pointwise(kExp, pointwise(kSelect, x, scalar(2), {}, -1, is_seen));
    x = pointwise(kSubtract, matmul(upstream, swapped(tensor(for_keys)), inner()), dots);
    const Node slopes = pointwise(kMultiply, pointwise(kMultiply, x, weights), scale);
    for (const auto& [factors, other] : {std::pair(weights, upstream), {slopes, queries}}) {
      const Node view = operation({{kReshapeY, swapped(inner())}, {kReshapeX, factors}});
      sum(matmul(view, other, inner({2, 4, 80, 64})), tensor(for_keys));
    }
    const Node view = operation({{kReshapeY, inner(for_keys)}, {kReshapeX, keys}});
    pointwise(kIdentity, matmul(slopes, view, tensor(for_queries, kFloat)), {}, tensor(for_queries));
  }

  [[nodiscard]] std::optional<attention_grad::Job> job() const {
    try {
      const auto ending = atomic_ending_of(operations);
      if (!ending || !is_attention_gradient(operations)) return std::nullopt;
      return AttentionGraph(operations, *ending).bind(data);
    } catch (const Declined&) {
      return std::nullopt;
    }
  }
};

template <bool kIsOneOperation>
struct DecodingGraph : GraphParts {
  DecodingGraph() {
    const Numbers for_rows{2, 4, 1, 1};
    const Numbers for_scores{2, 4, 1, 800};
    const Node queries = tensor({2, 4, 1, 64});
    const Node keys = tensor({2, 2, 800, 64});
    const Node values = tensor({2, 2, 800, 32});
    const Node output = tensor({2, 4, 1, 32});
    const Node log_sums = tensor(for_rows, kFloat);
    if (kIsOneOperation) {
      operation({{kAttentionOutput, output},
                 {kAttentionQueries, queries},
                 {kAttentionKeys, keys},
                 {kAttentionValues, values},
                 {kAttentionLogSums, log_sums},
                 {kAttentionScale, scalar(0)}});
      return;
    }
    const Node scaled = pointwise(kMultiply, matmul(queries, swapped(keys), inner(for_scores)), scalar(0));
    const Node scores = pointwise(kAdd, scaled, tensor({2, 1, 1, 800}), inner(for_scores));
    const Node greatest = sum(scores, inner(for_rows), kMaxReduction);
    const Node powers = pointwise(kExp, pointwise(kSubtract, scores, greatest));
    const Node total = sum(powers, inner(for_rows));
    pointwise(kAdd, greatest, pointwise(kLog, total), log_sums);
    matmul(pointwise(kDivide, powers, total), values, output);
  }

  [[nodiscard]] std::optional<attention_grad::Job> job() const {
    try {
      return AttentionGraph(operations).bind(data);
    } catch (const Declined&) {
      return std::nullopt;
    }
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(attentions_graph_is_read_as_a_job) {
  const auto job = FrontEndGraph().job().value_or(attention_grad::Job{});
  BOOST_TEST(can_run(job, 90));
  BOOST_TEST(!can_run(job, 80));
  BOOST_TEST((job.batch == 2 && job.heads == 4 && job.group == 2 && job.width == 64 && job.scale == 0.125F));
  BOOST_TEST((job.query_lengths.most == 96 && job.key_lengths.most == 80 && job.keys.row_stride == 64));
  BOOST_TEST((job.band.high == 0 && job.band.low == -attention_grad::kUnbounded && !job.band.aligns_ends));
  BOOST_TEST((job.bias.data && job.bias.head_stride == 0 && job.bias.row_stride == 80));
}

BOOST_AUTO_TEST_CASE(a_forward_pass_with_one_query_is_read_in_either_form) {
  for (const auto& [read, has_bias] :
       {std::pair(DecodingGraph<true>().job(), false), {DecodingGraph<false>().job(), true}}) {
    const auto job = read.value_or(attention_grad::Job{});
    BOOST_TEST(attention_decoding::can_decode(job));
    BOOST_TEST(
        (job.batch == 2 && job.heads == 4 && job.group == 2 && job.scale == 0.125F && job.log_sums.data));
    BOOST_TEST((job.key_lengths.most == 800 && job.width == 64 && job.value_width == 32));
    BOOST_TEST((job.keys.row_stride == 64 && job.values.row_stride == 32 && job.output.head_stride == 32));
    BOOST_TEST((job.bias.data != nullptr) == has_bias);
  }
}

BOOST_AUTO_TEST_CASE(a_softmax_over_another_axis_is_not_taken_for_attention) {
  for (std::size_t i = 0; i < DecodingGraph<false>().operations.size(); ++i) {
    DecodingGraph<false> graph;
    if (const auto result = graph.operations[i]->child(kReductionY)) {
      result->attributes[kTensorDimensions].integers = {2, 1, 1, 800};
      BOOST_TEST(!graph.job());
    }
  }
}

using Graphs = std::tuple<FrontEndGraph, DecodingGraph<true>, DecodingGraph<false>>;
BOOST_AUTO_TEST_CASE_TEMPLATE(a_graph_that_differs_in_any_operation_is_not_taken_for_attention, Graph,
                              Graphs) {
  constexpr int kUnknown = 9999;
  for (std::size_t i = 0; i < Graph().operations.size(); ++i) {
    BOOST_TEST_INFO_SCOPE("operation " << i);
    Graph without;
    without.operations.erase(without.operations.begin() + static_cast<std::ptrdiff_t>(i));
    BOOST_TEST(!without.job());
    Graph with_attribute;
    with_attribute.operations[i]->attributes[kUnknown] = {};
    BOOST_TEST(!with_attribute.job());
    Graph twice;
    twice.operations.push_back(std::make_shared<Record>());
    twice.operations.back()->attributes = twice.operations[i]->attributes;
    BOOST_TEST(!twice.job());
    Graph changed;
    if (const auto kind = changed.operations[i]->child(kPointwiseKind)) {
      kind->attributes[kPointwiseMode].integers = {kUnknown};
      BOOST_TEST(!changed.job());
    }
  }
}

BOOST_AUTO_TEST_CASE(scalars_and_shapes_that_only_the_call_gives_are_checked_too) {
  for (const int which : {1, 2}) {
    FrontEndGraph graph;
    graph.scalars.at(which) = -100;
    BOOST_TEST(!graph.job());
  }
  FrontEndGraph graph;
  graph.data.says_more = true;
  BOOST_TEST(!graph.job());
}

BOOST_AUTO_TEST_CASE(a_stored_plan_shows_whether_it_ends_in_atomics) {
  const std::string kind = R"({"operation": "CUDNN_BACKEND_OPERATION_)";
  const std::string sum = kind + R"(REDUCTION_DESCRIPTOR", "X": "1"})";
  const std::string copy =
      kind + R"(POINTWISE_DESCRIPTOR", "pointwiseMode": "CUDNN_POINTWISE_IDENTITY", "X": "2", "Y": "1"})";
  std::string start =
      R"({"operationGraph": {"finalizeMode": "SDPA_BWD", "tensors": [{"name": "1", "dataType": "CUDNN_DATA_HALF"},
      {"name": "2", "dataType": "CUDNN_DATA_FLOAT"}], "nodes": [)" +
      sum;
  for (int i = 0; i < 5; ++i) start += "," + kind + R"(MATMUL_DESCRIPTOR", "matB": "1", "matC": "2"})";
  const auto ordered = stored_attention_gradient(start + "]}}");
  BOOST_TEST((is_attention_gradient(ordered) && !atomic_ending_of(ordered)));
  BOOST_TEST(atomic_ending_of(stored_attention_gradient(start + "," + copy + "]}}")).has_value());
  BOOST_TEST(!is_attention_gradient(stored_attention_gradient(start + "," + sum + "]}}")));
  BOOST_TEST(stored_attention_gradient(start).empty());
}

}  // namespace detshim::cudnn
