#include "interpose/steer/cudnn/attention_graph.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/declined.h"

namespace detshim::cudnn {
namespace {

using attention_grad::Job;
using attention_grad::kUnbounded;
using Sizes = std::array<std::int64_t, 4>;

Sizes four(Tensor tensor, Attribute list) {
  const auto& values = (*tensor)[list].integers;
  expect(values.size() == 4, "tensors of four axes");
  return {values[0], values[1], values[2], values[3]};
}

std::int64_t type_of(Tensor tensor) { return tensor->integer(kTensorDataType, -1); }
bool is_by_value(Tensor tensor) { return tensor->integer(kTensorIsByValue, 0) != 0; }

// Of one that the program binds.
std::int64_t bound_id(Tensor tensor) {
  expect_only(*tensor,
              {kTensorAlignment, kTensorDataType, kTensorDimensions, kTensorStrides, kTensorId,
               kTensorIsVirtual, kTensorIsByValue, kTensorReordering, kTensorStarts, kTensorStartUnit});
  expect(!is_virtual(tensor) && tensor->integer(kTensorReordering, 0) == 0, "plain tensors in memory");
  return tensor->integer(kTensorId, 0);
}

// Of a list in GPU memory, with `count` numbers.
std::int64_t list_id(Tensor tensor, std::int64_t count) {
  expect(!is_by_value(tensor) && four(tensor, kTensorDimensions) == Sizes{count, 1, 1, 1} &&
             four(tensor, kTensorStrides)[0] == 1,
         "a number for each sequence");
  return bound_id(tensor);
}

}  // namespace

bool is_attention_gradient(std::span<const std::shared_ptr<Record>> operations) {
  constexpr int kProducts = 5;
  const OperationGraph graph(operations);
  int products = 0;
  int sums = 0;  // beside those over heads
  bool has_16_bits = false;
  for (const auto& operation : operations) {
    if (const Tensor operand = operation->child(kMatmulB).get()) {
      ++products;
      has_16_bits |= type_of(operand) == kHalf || type_of(operand) == kBfloat16;
    }
    if (const Tensor terms = operation->child(kReductionX).get())
      sums += graph.operation_with(kMatmulC, terms) ? 0 : 1;
  }
  return products == kProducts && sums == 1 && has_16_bits;
}

std::optional<AtomicEnding> atomic_ending_of(std::span<const std::shared_ptr<Record>> operations) {
  const OperationGraph graph(operations);
  for (const auto& copy : operations) {
    const Tensor sums = copy->child(kPointwiseX).get();
    const Record* product = graph.operation_with(kMatmulC, sums);
    if (product && graph.is_from(kIdentity, copy->child(kPointwiseY).get()))
      return AtomicEnding{product, copy.get()};
  }
  return std::nullopt;
}

class AttentionGraph::Reader {
 public:
  Reader(AttentionGraph& result, std::span<const std::shared_ptr<Record>> operations)
      : result_(result), job_(result.shape_), operations_(operations), graph_(operations) {}

  // The graph must be all of this, and no more:
  //
  //   weights        = exp(masks(queries keys' * scale + bias - log_sums))
  //   dots           = sum(upstream * output) * 1
  //   slopes         = (upstream values' - dots) * weights * scale
  //   query_gradient = slopes keys
  //   key_gradient   = slopes' queries,   summed over a group's heads
  //   value_gradient = weights' upstream, likewise
  void read_gradient(const AtomicEnding& ending) {
    const Tensor query_gradient = ending.copy->child(kPointwiseY).get();
    const Tensor accumulator = graph_.pointwise(kIdentity, query_gradient).x;
    const auto last = graph_.matmul(accumulator);
    query_lengths_ = last.rows;
    key_lengths_ = last.depth;
    expect(!last.columns && !query_lengths_ == !key_lengths_, "lengths for both queries and keys");
    const Tensor slopes = last.a;
    const Tensor keys = graph_.transposition(last.b);

    auto product = graph_.pointwise(kMultiply, inner(slopes));
    if (is_by_value(product.b)) {
      read_scale(product.b);
      product = graph_.pointwise(kMultiply, inner(product.x));
    }
    const Tensor weights = product.b;
    const auto difference = graph_.pointwise(kSubtract, inner(product.x));
    const auto [upstream, values] = scores(difference.x);
    const auto scaled_dots = graph_.pointwise(kMultiply, difference.b);
    result_.one_ = scalar(scaled_dots.b);
    const auto terms = graph_.pointwise(kMultiply, inner(graph_.sum(inner(scaled_dots.x))));
    const auto [queries, same_keys] = scores(read_exponent(graph_.pointwise(kExp, inner(weights)).x));
    expect(is_same(terms.x, upstream) && is_same(keys, same_keys), "the same tensors in each product");

    read_sizes(queries, values, true);
    const std::int64_t batch = job_.batch;
    const std::int64_t heads = job_.heads;
    const std::int64_t key_heads = heads / job_.group;
    const std::int64_t query_count = job_.query_lengths.most;
    const std::int64_t key_count = job_.key_lengths.most;
    const std::int64_t type = type_of(queries);
    const Sizes query_sizes{batch, heads, query_count, job_.width};
    const Sizes output_sizes{batch, heads, query_count, job_.value_width};
    const Sizes key_sizes{batch, key_heads, key_count, job_.width};
    const Sizes value_sizes{batch, key_heads, key_count, job_.value_width};
    const Sizes row_sizes{batch, heads, query_count, 1};
    expect(four(scaled_dots.x, kTensorDimensions) == row_sizes, "a dot for each query");
    place(&Job::queries, queries, type, query_sizes);
    place(&Job::keys, keys, type, key_sizes, true);
    place(&Job::values, values, type, value_sizes, true);
    place(&Job::output, terms.b, type, output_sizes);
    place(&Job::upstream, upstream, type, output_sizes);
    place(&Job::log_sums, log_sums_, kFloat, row_sizes);
    place(&Job::dots, difference.b, kFloat, row_sizes);
    place(&Job::query_gradient, query_gradient, type, query_sizes);
    place(&Job::key_gradient, gradient_from(slopes, queries), type, key_sizes);
    place(&Job::value_gradient, gradient_from(weights, upstream), type, value_sizes);
    place_bias(type);
    expect(graph_.is_understood(), "attention alone");

    if (query_lengths_) {
      // Without starts, the gradients of padding would have to be cleared.
      expect(job_.query_gradient.start_stride && job_.key_gradient.start_stride &&
                 job_.value_gradient.start_stride,
             "packed sequences");
      expect(masks_queries_ && masks_keys_ && type_of(query_lengths_) == kInt32 &&
                 type_of(key_lengths_) == kInt32,
             "a mask at each sequence's end");
      result_.lengths_ids_ = {list_id(query_lengths_, batch), list_id(key_lengths_, batch)};
    } else if (!accumulator->child(kTensorStarts) && four(accumulator, kTensorDimensions) == query_sizes &&
               four(accumulator, kTensorStrides) ==
                   Sizes{heads * query_count * job_.width, query_count * job_.width, job_.width, 1}) {
      job_.spare_floats = batch * heads * query_count * job_.width;
    }
    result_.accumulator_id_ = bound_id(accumulator);
  }

  // Likewise, as one operation or as several:
  //
  //   output = softmax(queries keys' * scale + bias) values
  void read_forward() {
    const auto last = std::ranges::find_if(operations_, [](const auto& operation) {
      const Tensor product = operation->child(kMatmulC).get();
      return operation->child(kAttentionOutput) || (product && !is_virtual(product));
    });
    expect(last != operations_.end(), "an output");
    const bool is_whole = (*last)->child(kAttentionOutput) != nullptr;
    const Tensor output = needed(**last, is_whole ? kAttentionOutput : kMatmulC);
    const auto [queries, keys, values] = is_whole ? read_whole(output) : read_spelt_out(output);
    read_sizes(queries, values, false);
    const std::int64_t key_heads = job_.heads / job_.group;
    const std::int64_t query_count = job_.query_lengths.most;
    const std::int64_t key_count = job_.key_lengths.most;
    const std::int64_t type = type_of(queries);
    place(&Job::queries, queries, type, {job_.batch, job_.heads, query_count, job_.width});
    place(&Job::keys, keys, type, {job_.batch, key_heads, key_count, job_.width}, !is_whole);
    place(&Job::values, values, type, {job_.batch, key_heads, key_count, job_.value_width});
    place(&Job::output, output, type, {job_.batch, job_.heads, query_count, job_.value_width});
    if (log_sums_ && !is_virtual(log_sums_))
      place(&Job::log_sums, log_sums_, kFloat, {job_.batch, job_.heads, query_count, 1});
    place_bias(type);
    expect(graph_.is_understood(), "attention alone");
  }

 private:
  // These two give the queries, the keys and the values.
  std::array<Tensor, 3> read_whole(Tensor output) {
    const Record& whole = graph_.attention(output);
    if (const auto scale = whole.child(kAttentionScale)) read_scale(scale.get());
    log_sums_ = whole.child(kAttentionLogSums).get();
    return {needed(whole, kAttentionQueries), needed(whole, kAttentionKeys), needed(whole, kAttentionValues)};
  }

  std::array<Tensor, 3> read_spelt_out(Tensor output) {
    const auto last = graph_.matmul(output);
    expect(!last.rows && !last.columns && !last.depth, "sequences of one length");
    Tensor tensor = read_softmax(last.a);
    if (graph_.is_from(kAdd, inner(tensor))) {
      const auto sum = graph_.pointwise(kAdd, tensor);
      bias_ = sum.b;
      tensor = sum.x;
    }
    if (graph_.is_from(kMultiply, inner(tensor))) {
      const auto product = graph_.pointwise(kMultiply, tensor);
      read_scale(product.b);
      tensor = product.x;
    }
    const auto [queries, keys] = scores(tensor);
    return {queries, keys, last.b};
  }

  // Returns the scores.
  Tensor read_softmax(Tensor weights) {
    const auto quotient = graph_.pointwise(kDivide, inner(weights));
    const auto difference = graph_.pointwise(kSubtract, inner(graph_.pointwise(kExp, inner(quotient.x)).x));
    Sizes row_sizes = four(difference.x, kTensorDimensions);
    row_sizes[3] = 1;
    const auto is_over_keys = [&](int kind, Tensor result, Tensor terms) {
      return is_same(graph_.reduction(kind, inner(result)), terms) &&
             four(result, kTensorDimensions) == row_sizes;
    };
    expect(is_over_keys(kMaxReduction, difference.b, difference.x) &&
               is_over_keys(kSumReduction, quotient.b, quotient.x),
           "a softmax over the keys");
    if (const Record* addition = graph_.operation_with(kPointwiseX, difference.b)) {
      log_sums_ = needed(*addition, kPointwiseY);
      const Tensor logarithm = inner(graph_.pointwise(kAdd, log_sums_).b);
      expect(is_same(graph_.pointwise(kLog, logarithm).x, quotient.b), "log sums");
    }
    return difference.x;
  }

  void read_scale(Tensor scale) {
    scale_ = scale;
    result_.scale_ = scalar(scale);
  }

  // A sum of multiples of these.
  struct Linear {
    int query = 0, key = 0, query_length = 0, key_length = 0, constant = 0;
    std::vector<Scalar> scalars;
  };

  // The program does not read it.
  static Tensor inner(Tensor tensor) {
    expect(is_virtual(tensor), "virtual tensors between its operations");
    return tensor;
  }

  static Scalar scalar(Tensor tensor, int factor = 1) {
    expect(is_by_value(tensor) && (type_of(tensor) == kFloat || type_of(tensor) == kInt32), "a scalar there");
    return {bound_id(tensor), type_of(tensor) == kInt32, factor};
  }

  std::pair<Tensor, Tensor> scores(Tensor tensor) {
    const auto product = graph_.matmul(inner(tensor));
    expect(is_same(product.rows, query_lengths_) && is_same(product.columns, key_lengths_) && !product.depth,
           "the same lengths in each product");
    return {product.a, product.b};
  }

  // factors' other, or its sum over heads.
  Tensor gradient_from(Tensor factors, Tensor other) {
    const Record* view = graph_.operation_with(kReshapeX, factors);
    const Record* operation = view ? graph_.operation_with(kMatmulA, view->child(kReshapeY).get()) : nullptr;
    expect(operation != nullptr, "gradients for keys and values");
    const Tensor each_head = operation->child(kMatmulC).get();
    const auto product = graph_.matmul(each_head);
    graph_.transposition(product.a);
    expect(is_same(product.b, other) && is_same(product.rows, key_lengths_) &&
               is_same(product.depth, query_lengths_) && !product.columns,
           "the same tensors in each product");
    const Record* sum = graph_.operation_with(kReductionX, each_head);
    if (!sum) return each_head;
    graph_.sum(sum->child(kReductionY).get());
    return sum->child(kReductionY).get();
  }

  // Returns the product of queries and keys. Masks may come before or after the log sums and the bias.
  Tensor read_exponent(Tensor tensor) {
    for (std::size_t step = 0; step < operations_.size(); ++step) {
      inner(tensor);
      if (graph_.is_from(kSelect, tensor)) {
        const auto select = graph_.pointwise(kSelect, tensor);
        result_.fills_.push_back(scalar(select.b));
        read_condition(select.condition);
        tensor = select.x;
      } else if (graph_.operation_with(kBandY, tensor)) {
        tensor = read_band_mask(graph_.band_mask(tensor));
      } else if (!log_sums_) {
        const auto difference = graph_.pointwise(kSubtract, tensor);
        log_sums_ = difference.b;
        tensor = difference.x;
      } else if (!bias_ && graph_.is_from(kAdd, tensor)) {
        const auto sum = graph_.pointwise(kAdd, tensor);
        bias_ = sum.b;
        tensor = sum.x;
      } else {
        break;
      }
    }
    expect(log_sums_ != nullptr, "log sums");
    if (!scale_) return tensor;
    const auto product = graph_.pointwise(kMultiply, tensor);
    expect(is_same(product.b, scale_), "one scale");
    return product.x;
  }

  void add(Linear& sum, Tensor tensor, int factor) {
    if (!tensor) return;
    if (is_same(tensor, query_lengths_)) {
      sum.query_length += factor;
    } else if (is_same(tensor, key_lengths_)) {
      sum.key_length += factor;
    } else if (graph_.is_from(kIndex, tensor)) {
      const std::int64_t axis = graph_.pointwise(kIndex, inner(tensor)).axis;
      expect(axis == 2 || axis == 3, "a mask by query and key");
      (axis == 2 ? sum.query : sum.key) += factor;
    } else if (const bool adds = graph_.is_from(kAdd, tensor); adds || graph_.is_from(kSubtract, tensor)) {
      const auto operands = graph_.pointwise(adds ? kAdd : kSubtract, inner(tensor));
      add(sum, operands.x, factor);
      add(sum, operands.b, adds ? factor : -factor);
    } else {
      sum.scalars.push_back(scalar(tensor, factor));
    }
  }

  void read_condition(Tensor tensor) {
    if (graph_.is_from(kAnd, inner(tensor))) {
      const auto both = graph_.pointwise(kAnd, tensor);
      read_condition(both.x);
      return read_condition(both.b);
    }
    const PointwiseMode mode = graph_.is_from(kLess, tensor)      ? kLess
                               : graph_.is_from(kGreater, tensor) ? kGreater
                                                                  : kAtLeast;
    const auto sides = graph_.pointwise(mode, tensor);
    Linear margin;
    margin.constant = mode == kAtLeast ? 0 : -1;
    add(margin, sides.x, mode == kLess ? -1 : 1);
    add(margin, sides.b, mode == kLess ? 1 : -1);
    keep_where_not_negative(margin);
  }

  Tensor read_band_mask(const Record& mask) {
    const std::int64_t mode = mask.integer(kBandComparison, -1);
    const int sign = mask.child(kBandLeft) ? -1 : 1;
    expect((mode == kAtLeast || mode == kGreater) && !(mask.child(kBandLeft) && mask.child(kBandRight)),
           "a band");
    Linear margin{sign, -sign, 0, 0, mode == kAtLeast ? 0 : -1, {}};
    add(margin, mask.child(kBandKeyLengths).get(), sign);
    add(margin, mask.child(kBandQueryLengths).get(), -sign);
    add(margin, mask.child(sign < 0 ? kBandLeft : kBandRight).get(), 1);
    keep_where_not_negative(margin);
    result_.fills_.push_back(scalar(mask.child(kBandFill).get()));
    return mask.child(kBandX).get();
  }

  void keep_where_not_negative(const Linear& margin) {
    const std::array factors{margin.query, margin.key, margin.query_length, margin.key_length};
    const bool is_an_end = margin.constant == -1 && margin.scalars.empty();
    if (is_an_end && factors == std::array{-1, 0, 1, 0}) {
      masks_queries_ = true;
    } else if (is_an_end && factors == std::array{0, -1, 0, 1}) {
      masks_keys_ = true;
    } else {
      const int sign = margin.query;
      const bool aligns_ends = factors == std::array{sign, -sign, -sign, sign};
      expect(std::abs(sign) == 1 && (aligns_ends || factors == std::array{sign, -sign, 0, 0}) &&
                 (result_.limits_.empty() || aligns_ends == job_.band.aligns_ends),
             "a band");
      job_.band.aligns_ends = aligns_ends;
      result_.limits_.push_back({sign, margin.constant, margin.scalars});
    }
  }

  void read_sizes(Tensor queries, Tensor values, bool are_transposed) {
    const auto small = [](Tensor tensor) {
      const Sizes sizes = four(tensor, kTensorDimensions);
      expect(std::ranges::all_of(sizes, [](std::int64_t size) { return size > 0 && size < kUnbounded; }),
             "small sizes");
      return std::apply([](auto... size) { return std::array{static_cast<int>(size)...}; }, sizes);
    };
    int key_heads = 0;
    std::tie(job_.batch, job_.heads, job_.query_lengths.most, job_.width) = std::tuple_cat(small(queries));
    std::tie(std::ignore, key_heads, job_.key_lengths.most, job_.value_width) = std::tuple_cat(small(values));
    if (are_transposed) std::swap(job_.key_lengths.most, job_.value_width);
    expect(job_.heads % key_heads == 0, "whole groups of heads");
    expect(type_of(queries) == kHalf || type_of(queries) == kBfloat16, "a 16-bit type");
    job_.group = job_.summed_heads = job_.heads / key_heads;
    job_.dtype = type_of(queries) == kHalf ? DType::f16 : DType::bf16;
  }

  void place(attention_grad::Rows Job::* member, Tensor tensor, std::int64_t type, const Sizes& expected,
             bool is_transposed = false) {
    Sizes sizes = four(tensor, kTensorDimensions);
    Sizes strides = four(tensor, kTensorStrides);
    if (is_transposed) std::swap(sizes[2], sizes[3]), std::swap(strides[2], strides[3]);
    expect(sizes == expected && type_of(tensor) == type && !is_by_value(tensor) &&
               (strides[3] == 1 || sizes[3] == 1),
           "tensors that fit together");
    const auto stride = [&](int axis) { return sizes[axis] == 1 ? 0 : strides[axis]; };
    attention_grad::Rows& rows = job_.*member = {nullptr, stride(0), stride(1), stride(2)};
    Place& placed = result_.places_.emplace_back(Place{member, bound_id(tensor), {}});
    const Tensor starts = tensor->child(kTensorStarts).get();
    if (!starts) return;
    expect(query_lengths_ && member != &Job::bias && (type_of(starts) == kInt32 || type_of(starts) == kInt64),
           "lengths for its packed sequences");
    placed.starts_id = list_id(starts, job_.batch + 1);
    rows.batch_stride = 0;
    rows.start_stride = tensor->integer(kTensorStartUnit, 1);
    rows.has_wide_starts = type_of(starts) == kInt64;
  }

  void place_bias(std::int64_t type) {
    if (!bias_) return;
    Sizes sizes{job_.batch, job_.heads, job_.query_lengths.most, job_.key_lengths.most};
    for (int axis = 0; axis < 3; ++axis) {
      if (four(bias_, kTensorDimensions)[axis] == 1) sizes[axis] = 1;
    }
    place(&Job::bias, bias_, type, sizes);
  }

  AttentionGraph& result_;
  Job& job_;
  std::span<const std::shared_ptr<Record>> operations_;
  OperationGraph graph_;
  Tensor query_lengths_ = nullptr, key_lengths_ = nullptr, scale_ = nullptr, log_sums_ = nullptr,
         bias_ = nullptr;
  bool masks_queries_ = false, masks_keys_ = false;
};

AttentionGraph::AttentionGraph(std::span<const std::shared_ptr<Record>> operations,
                               const AtomicEnding& ending) {
  Reader(*this, operations).read_gradient(ending);
}

AttentionGraph::AttentionGraph(std::span<const std::shared_ptr<Record>> operations) {
  Reader(*this, operations).read_forward();
}

Job AttentionGraph::bind(const Bindings& data) const {
  if (data.says_more) throw Declined("its call has other shapes than its graph");
  const auto bound = [&data](std::int64_t id) {
    if (!data[id]) throw Declined("its call lacks a tensor");
    return data[id];
  };
  const auto value = [&](const Scalar& scalar) -> double {
    const void* place = bound(scalar.id);
    if (scalar.is_integer) return *static_cast<const int*>(place);
    return *static_cast<const float*>(place);
  };
  Job job = shape_;
  for (const auto& [rows, id, starts_id] : places_) {
    (job.*rows).data = bound(id);
    if (starts_id) (job.*rows).starts = bound(*starts_id);
  }
  job.workspace = data.workspace;
  if (accumulator_id_) job.spare = static_cast<float*>(bound(*accumulator_id_));
  if (lengths_ids_) {
    job.query_lengths.of_entry = static_cast<const int*>(bound(lengths_ids_->first));
    job.key_lengths.of_entry = static_cast<const int*>(bound(lengths_ids_->second));
  }
  if (scale_) job.scale = static_cast<float>(value(*scale_));
  expect(!one_ || value(*one_) == 1, "unscaled dots");
  for (const Scalar& fill : fills_)
    expect(value(fill) <= std::numeric_limits<float>::lowest(), "masks that hide");
  for (const Limit& limit : limits_) {
    double reach = limit.constant;
    for (const Scalar& scalar : limit.scalars) reach += scalar.factor * value(scalar);
    expect(reach == std::floor(reach), "a band of whole keys");
    const auto keys = static_cast<int>(std::clamp<double>(reach, -kUnbounded, kUnbounded));
    if (limit.sign > 0) job.band.high = std::min(job.band.high, keys);
    if (limit.sign < 0) job.band.low = std::max(job.band.low, -keys);
  }
  return job;
}

}  // namespace detshim::cudnn
