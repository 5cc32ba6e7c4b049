#include "interpose/steer/cudnn/operation_graph.h"

#include <algorithm>

#include "base/declined.h"
#include "base/formatted.h"

namespace detshim::cudnn {
namespace {

std::vector<std::int64_t> with_last_two_swapped(std::vector<std::int64_t> values) {
  expect(values.size() == 4, "tensors of four axes");
  std::swap(values[2], values[3]);
  return values;
}

}  // namespace

void expect(bool is_so, const char* what) {
  if (!is_so) throw Declined(formatted("the graph does not have {}", what));
}

void expect_only(const Record& record, std::initializer_list<Attribute> attributes) {
  for (const auto& [name, value] : record.attributes) {
    if (std::ranges::count(attributes, name) == 0)
      throw Declined(formatted("the graph sets attribute {}", name));
  }
}

Tensor needed(const Record& operation, Attribute role) {
  expect(operation.child(role) != nullptr, "all of an operation's operands");
  return operation.child(role).get();
}

bool is_same(Tensor one, Tensor other) {
  return one && other ? one->integer(kTensorId, 0) == other->integer(kTensorId, 0) : one == other;
}

const Record* OperationGraph::operation_with(Attribute role, Tensor tensor) const {
  const auto found = std::ranges::find_if(operations_, [&](const auto& operation) {
    return tensor && is_same(operation->child(role).get(), tensor);
  });
  return found == operations_.end() ? nullptr : found->get();
}

bool OperationGraph::is_from(PointwiseMode mode, Tensor y) const {
  const Record* operation = operation_with(kPointwiseY, y);
  return operation && needed(*operation, kPointwiseKind)->integer(kPointwiseMode, -1) == mode;
}

const Record& OperationGraph::writer(Attribute output, Tensor tensor,
                                     std::initializer_list<Attribute> inputs) {
  const Record* operation = operation_with(output, tensor);
  if (!operation)
    throw Declined(formatted("the graph does not have an operation with attribute {} there", int{output}));
  expect_only(*operation, inputs);
  understood_.insert(operation);
  return *operation;
}

OperationGraph::Operands OperationGraph::pointwise(PointwiseMode mode, Tensor y) {
  if (!is_from(mode, y))
    throw Declined(formatted("the graph does not have pointwise operation {} there", int{mode}));
  const Record& operation = writer(kPointwiseY, y,
                                   {kPointwiseKind, kPointwiseX, kPointwiseB, kPointwiseY, kPointwiseAlpha,
                                    kPointwiseBeta, kPointwiseCondition});
  for (const Attribute factor : {kPointwiseAlpha, kPointwiseBeta})
    expect(!operation.attributes.contains(factor) || operation[factor].real == 1, "factors of 1");
  const bool is_unary = mode == kExp || mode == kLog || mode == kIdentity || mode == kIndex;
  return {needed(operation, kPointwiseX), is_unary ? nullptr : needed(operation, kPointwiseB),
          mode == kSelect ? needed(operation, kPointwiseCondition) : nullptr,
          needed(operation, kPointwiseKind)->integer(kPointwiseAxis, -1)};
}

OperationGraph::Product OperationGraph::matmul(Tensor c) {
  const Record& operation = writer(
      kMatmulC, c, {kMatmulA, kMatmulB, kMatmulC, kMatmulKind, kMatmulRows, kMatmulColumns, kMatmulDepth});
  return {needed(operation, kMatmulA), needed(operation, kMatmulB), operation.child(kMatmulRows).get(),
          operation.child(kMatmulColumns).get(), operation.child(kMatmulDepth).get()};
}

Tensor OperationGraph::transposition(Tensor y) {
  const Record& operation = writer(kReshapeY, y, {kReshapeX, kReshapeY, kReshapeMode});
  const Tensor x = needed(operation, kReshapeX);
  expect(operation.integer(kReshapeMode, 0) == 0 && is_virtual(y), "a view");
  const auto& sizes = (*y)[kTensorDimensions].integers;
  const auto& strides = (*y)[kTensorStrides].integers;
  expect(sizes == with_last_two_swapped((*x)[kTensorDimensions].integers) && strides.size() == 4,
         "a transposition");
  // A virtual result's own strides are arbitrary: the front end takes them from any operand.
  expect(is_virtual(x) ? strides[2] == 1 && strides[3] == sizes[2]
                       : strides == with_last_two_swapped((*x)[kTensorStrides].integers),
         "a transposition");
  return x;
}

Tensor OperationGraph::reduction(int kind, Tensor y) {
  const Record& operation = writer(kReductionY, y, {kReductionX, kReductionY, kReductionKind});
  expect(needed(operation, kReductionKind)->integer(kReductionOperator, -1) == kind, "that reduction");
  return needed(operation, kReductionX);
}

const Record& OperationGraph::band_mask(Tensor y) {
  const Record& operation = writer(kBandY, y,
                                   {kBandX, kBandKeyLengths, kBandQueryLengths, kBandLeft, kBandRight,
                                    kBandFill, kBandY, kBandComparison});
  needed(operation, kBandX);
  needed(operation, kBandFill);
  return operation;
}

const Record& OperationGraph::attention(Tensor output) {
  return writer(kAttentionOutput, output,
                {kAttentionQueries, kAttentionKeys, kAttentionValues, kAttentionOutput, kAttentionLogSums,
                 kAttentionScale});
}

}  // namespace detshim::cudnn
