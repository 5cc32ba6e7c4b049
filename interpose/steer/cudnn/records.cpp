#include "interpose/steer/cudnn/records.h"

#include <mutex>
#include <unordered_map>

#include "base/lasting.h"
#include "interpose/steer/cudnn/convolution_shape.h"

namespace detshim::cudnn {
namespace {

struct Records {
  std::mutex mutex;
  std::unordered_map<Descriptor, std::shared_ptr<Record>> by_descriptor;
  std::uint64_t made = 0;
};

Records& records() { return immortal<Records>(); }

template <class T>
std::vector<T> array_of(const void* values, std::int64_t count) {
  return std::vector<T>(static_cast<const T*>(values), static_cast<const T*>(values) + count);
}

TensorShape shape_of(const Record& tensor) {
  // A vectorised layout is passed off as an unknown type, for which there is no kernel.
  const bool is_plain = tensor.integer(kTensorVectorCount, 1) == 1;
  return {is_plain ? tensor.integer(kTensorDataType, -1) : -1, tensor[kTensorDimensions].integers,
          tensor[kTensorStrides].integers};
}

std::optional<GraphConvolution> read_operation(const Record& operation, ConvDirection direction, int alpha) {
  const auto convolution = operation.child(alpha + 2);
  const auto w = operation.child(alpha + 3);
  const auto x = operation.child(alpha + 4);
  const auto y = operation.child(alpha + 5);
  if (!convolution || !w || !x || !y) return std::nullopt;
  const ConvolutionShape shape{shape_of(*x),
                               shape_of(*w),
                               shape_of(*y),
                               (*convolution)[kConvolutionStrides].integers,
                               (*convolution)[kConvolutionPrePaddings].integers,
                               (*convolution)[kConvolutionDilations].integers,
                               convolution->integer(kConvolutionMode, kTrueConvolution)};
  return GraphConvolution{direction,
                          geometry_of(direction, shape),
                          false,
                          operation.attributes.contains(alpha) ? operation[alpha].real : 1,
                          operation[alpha + 1].real,
                          x->integer(kTensorId, 0),
                          w->integer(kTensorId, 0),
                          y->integer(kTensorId, 0)};
}

}  // namespace

const Record::Value& Record::operator[](int attribute) const {
  static const auto* unset = new Value;
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? *unset : found->second;
}

std::int64_t Record::integer(int attribute, std::int64_t otherwise) const {
  const auto& integers = (*this)[attribute].integers;
  return integers.empty() ? otherwise : integers[0];
}

std::shared_ptr<Record> Record::child(int attribute) const {
  const auto& children = (*this)[attribute].records;
  return children.empty() ? nullptr : children[0];
}

std::shared_ptr<Record> find_record(Descriptor descriptor) {
  const std::scoped_lock lock(records().mutex);
  const auto found = records().by_descriptor.find(descriptor);
  return found == records().by_descriptor.end() ? nullptr : found->second;
}

std::shared_ptr<Record> make_record(Descriptor descriptor) {
  const std::scoped_lock lock(records().mutex);
  auto& record = records().by_descriptor[descriptor];
  if (!record) {
    record = std::make_shared<Record>();
    record->descriptor = descriptor;
    record->serial = ++records().made;
  }
  return record;
}

std::shared_ptr<Record> take_record(Descriptor descriptor) {
  const std::scoped_lock lock(records().mutex);
  auto node = records().by_descriptor.extract(descriptor);
  return node ? std::move(node.mapped()) : nullptr;
}

Descriptor descriptor_behind(Descriptor descriptor) {
  const auto record = find_record(descriptor);
  return record ? record->descriptor : descriptor;
}

void record_attribute(Descriptor descriptor, Attribute name, ValueType type, std::int64_t count,
                      const void* values) {
  Record::Value value;
  switch (type) {
    case kTypeInt64: value.integers = array_of<std::int64_t>(values, count); break;
    case kTypeBoolean: value.integers = {*static_cast<const bool*>(values)}; break;
    case kTypeDataType:
    case kTypePointwiseMode:
    case kTypeReduction:
    case kTypeReordering:
    case kTypeReshapeMode:
    case kTypeConvolutionMode:
    case kTypeHeuristicsMode: value.integers = {*static_cast<const int*>(values)}; break;
    case kTypeFloat: value.real = *static_cast<const float*>(values); break;
    case kTypeDouble: value.real = *static_cast<const double*>(values); break;
    case kTypeDescriptor:
      for (Descriptor child : array_of<Descriptor>(values, count))
        value.records.push_back(make_record(child));
      break;
    // That it was set is enough to keep a graph from being misread.
    default: break;
  }
  make_record(descriptor)->attributes[name] = std::move(value);
}

std::optional<GraphConvolution> convolution_in(const Record* graph) {
  if (!graph) return std::nullopt;
  using enum ConvDirection;
  const auto& operations = (*graph)[kGraphOperations].records;
  for (const auto& operation : operations) {
    for (const auto& [direction, alpha] : {std::pair(forward, kForwardAlpha),
                                           {data_gradient, kDataGradientAlpha},
                                           {filter_gradient, kFilterGradientAlpha}}) {
      if (auto convolution = read_operation(*operation, direction, alpha)) {
        convolution->is_fused = operations.size() > 1;
        return convolution;
      }
    }
  }
  return std::nullopt;
}

}  // namespace detshim::cudnn
