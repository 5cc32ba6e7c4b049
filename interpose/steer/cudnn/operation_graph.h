// Walks a recorded operation graph backwards, from a tensor to the operation that writes it. Whatever is not
// as the caller expects throws Declined, and so does any attribute that could change a meaning.
#pragma once

#include <set>
#include <span>

#include "interpose/steer/cudnn/records.h"

namespace detshim::cudnn {

using Tensor = const Record*;

class OperationGraph {
 public:
  explicit OperationGraph(std::span<const std::shared_ptr<Record>> operations) : operations_(operations) {}

  // The operation that has `tensor` as that attribute, or null. These two take nothing as understood.
  [[nodiscard]] const Record* operation_with(Attribute role, Tensor tensor) const;
  [[nodiscard]] bool is_from(PointwiseMode mode, Tensor y) const;

  struct Operands {
    Tensor x, b, condition;
    std::int64_t axis;
  };
  Operands pointwise(PointwiseMode mode, Tensor y);

  struct Product {
    Tensor a, b;
    Tensor rows, columns, depth;  // lengths for each batch entry, or null
  };
  Product matmul(Tensor c);

  // These give the input.
  Tensor transposition(Tensor y);
  Tensor sum(Tensor y) { return reduction(kSumReduction, y); }
  Tensor reduction(int kind, Tensor y);

  const Record& band_mask(Tensor y);
  // A forward pass with no mask, as one operation.
  const Record& attention(Tensor output);

  // Whether each operation has been asked for.
  [[nodiscard]] bool is_understood() const { return understood_.size() == operations_.size(); }

 private:
  const Record& writer(Attribute output, Tensor tensor, std::initializer_list<Attribute> inputs);

  std::span<const std::shared_ptr<Record>> operations_;
  std::set<const Record*> understood_;
};

// `what` completes "the graph does not have".
void expect(bool is_so, const char* what);
void expect_only(const Record& record, std::initializer_list<Attribute> attributes);

// Null for both counts as the same.
bool is_same(Tensor one, Tensor other);

Tensor needed(const Record& operation, Attribute role);

inline bool is_virtual(Tensor tensor) { return tensor->integer(kTensorIsVirtual, 0) != 0; }

}  // namespace detshim::cudnn
