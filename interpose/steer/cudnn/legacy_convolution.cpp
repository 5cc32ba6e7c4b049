// Steers convolutions in cuDNN's legacy interface, where the program names an algorithm in each call.
#include <algorithm>
#include <numeric>

#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/launch/dispatch.h"
#include "interpose/report/summary.h"
#include "interpose/steer/cudnn/convolution_shape.h"
#include "interpose/steer/cudnn/own_convolution.h"

namespace detshim::cudnn {
namespace {

constexpr int kMaxAxes = 8;
constexpr int kMaxAlgorithms = 32;

struct Problem {
  Handle handle;
  Descriptor a, b, convolution, out;
};

// Answers from the heuristics: usable deterministic algorithms first, in cuDNN's order. With `as_timed` the
// answer stands in for a search, so its times rise down the list.
Status rank(ListAlgorithms heuristics, const Problem& p, bool as_timed, std::size_t workspace_bytes,
            int capacity, int* count, AlgorithmResult* results) {
  std::vector<AlgorithmResult> all(kMaxAlgorithms);
  int listed = 0;
  const Status status =
      heuristics(p.handle, p.a, p.b, p.convolution, p.out, kMaxAlgorithms, &listed, all.data());
  if (status != kSuccess) return status;
  all.resize(listed);
  std::ranges::stable_sort(all, {}, [](const AlgorithmResult& result) {
    return std::pair(result.status != kSuccess, result.determinism != kDeterministic);
  });
  const auto too_large = [workspace_bytes](const AlgorithmResult& result) {
    return result.status == kSuccess && result.workspace_bytes > workspace_bytes;
  };
  if (!all.empty() && too_large(all[0]) && all[0].determinism == kDeterministic) report_passed_over_engine();
  std::erase_if(all, too_large);
  *count = std::min(capacity, static_cast<int>(all.size()));
  for (int i = 0; i < *count; ++i) {
    results[i] = all[i];
    if (as_timed && all[i].status == kSuccess) results[i].milliseconds = static_cast<float>(i + 1);
  }
  tally(Outcome::steered, kConvolutionSteering, "algorithms ranked without a clock, deterministic ones first")
      .add();
  return kSuccess;
}

bool may_rank(int capacity, const int* count, const AlgorithmResult* results) {
  return capacity > 0 && count && results && !count_if_left_alone(kConvolutionSteering);
}

std::vector<std::int64_t> widen(const int* values, int count) {
  return {values, values + std::clamp(count, 0, kMaxAxes)};
}

// A descriptor that cannot be read gives an empty shape, which geometry_of turns down.
TensorShape read_filter(const Library& library, Descriptor filter) {
  DataType type{};
  Format format{};
  int axes = 0;
  int sizes[kMaxAxes] = {};
  if (library.get_filter(filter, kMaxAxes, &type, &format, &axes, sizes) != kSuccess || axes < 3 ||
      axes > kMaxAxes || (format != kChannelsFirst && format != kChannelsLast)) {
    return {};
  }
  std::vector<int> slowest_first(axes);
  std::iota(slowest_first.begin(), slowest_first.end(), 0);
  if (format == kChannelsLast)
    std::rotate(slowest_first.begin() + 1, slowest_first.begin() + 2, slowest_first.end());
  TensorShape shape{type, widen(sizes, axes), std::vector<std::int64_t>(axes)};
  std::int64_t stride = 1;
  for (int i = axes - 1; i >= 0; --i) {
    shape.strides[slowest_first[i]] = stride;
    stride *= sizes[slowest_first[i]];
  }
  return shape;
}

// Puts a call's three tensors, or their data, in the order x, w, y.
template <class T>
std::array<T, 3> as_xwy(ConvDirection direction, T a, T b, T out) {
  if (direction == ConvDirection::forward) return {a, b, out};
  if (direction == ConvDirection::data_gradient) return {out, a, b};
  return {a, out, b};
}

// Nothing, too, for descriptors that do not agree, so that cuDNN gets to reject them.
std::optional<ConvGeometry> read_geometry(const Library& library, ConvDirection direction, const Problem& p) {
  int axes = 0;
  int mode = 0;
  int groups = 0;
  int paddings[kMaxAxes] = {};
  int strides[kMaxAxes] = {};
  int dilations[kMaxAxes] = {};
  DataType compute_type{};
  if (library.get_convolution(p.convolution, kSpatialAxes, &axes, paddings, strides, dilations, &mode,
                              &compute_type) != kSuccess ||
      library.get_group_count(p.convolution, &groups) != kSuccess) {
    return std::nullopt;
  }
  const auto [x, w, y] = as_xwy(direction, p.a, p.b, p.out);
  const auto g =
      geometry_of(direction, {read_tensor(library, x), read_filter(library, w), read_tensor(library, y),
                              widen(strides, axes), widen(paddings, axes), widen(dilations, axes), mode});
  if (!g || g->groups() != groups) return std::nullopt;
  for (int axis = 0; axis < kSpatialAxes; ++axis) {
    const int span =
        g->x.size[2 + axis] + 2 * g->padding[axis] - (g->w.size[2 + axis] - 1) * g->dilation[axis];
    if (span < 1 || g->y.size[2 + axis] != (span - 1) / g->stride[axis] + 1) return std::nullopt;
  }
  return g;
}

bool is_atomic(ConvDirection direction, int algorithm) {
  return (direction == ConvDirection::data_gradient && algorithm == kAtomicDataGradient) ||
         (direction == ConvDirection::filter_gradient &&
          std::ranges::count(kAtomicFilterGradients, algorithm) > 0);
}

// A named algorithm is the program's own setting and is kept. But several in a row on one problem look like a
// tuner of its own, which cannot be steered from here.
void watch_for_tuning(const ConvGeometry& geometry, int algorithm) {
  constinit thread_local std::pair<ConvGeometry, int> previous{};
  if (previous.first == geometry && previous.second != algorithm) {
    tally(Outcome::not_fixed, kConvolutionSteering,
          "the program tried several algorithms on one convolution; if it keeps the fastest, runs can differ")
        .add();
  }
  previous = {geometry, algorithm};
}

}  // namespace

Status on_get_algorithms(ListAlgorithms real, Handle handle, Descriptor a, Descriptor b,
                         Descriptor convolution, Descriptor out, int capacity, int* count,
                         AlgorithmResult* results) {
  if (!may_rank(capacity, count, results))
    return real(handle, a, b, convolution, out, capacity, count, results);
  return rank(real, {handle, a, b, convolution, out}, false, SIZE_MAX, capacity, count, results);
}

template <ConvDirection kDirection>
Status on_find_algorithms(ListAlgorithms real, Handle handle, Descriptor a, Descriptor b,
                          Descriptor convolution, Descriptor out, int capacity, int* count,
                          AlgorithmResult* results) {
  if (!may_rank(capacity, count, results))
    return real(handle, a, b, convolution, out, capacity, count, results);
  return rank(Library::of(real).list_algorithms[static_cast<int>(kDirection)],
              {handle, a, b, convolution, out}, true, SIZE_MAX, capacity, count, results);
}

template <ConvDirection kDirection>
Status on_find_algorithms_ex(FindAlgorithmsEx real, Handle handle, Descriptor a, void* a_data, Descriptor b,
                             void* b_data, Descriptor convolution, Descriptor out, void* out_data,
                             int capacity, int* count, AlgorithmResult* results, void* workspace,
                             std::size_t workspace_bytes) {
  if (!may_rank(capacity, count, results)) {
    return real(handle, a, a_data, b, b_data, convolution, out, out_data, capacity, count, results, workspace,
                workspace_bytes);
  }
  return rank(Library::of(real).list_algorithms[static_cast<int>(kDirection)],
              {handle, a, b, convolution, out}, true, workspace ? workspace_bytes : 0, capacity, count,
              results);
}

template <ConvDirection kDirection>
Status on_convolution(Convolve real, Handle handle, const void* alpha, Descriptor a, void* a_data,
                      Descriptor b, void* b_data, Descriptor convolution, int algorithm, void* workspace,
                      std::size_t workspace_bytes, const void* beta, Descriptor out, void* out_data) {
  const auto original = [&] {
    return real(handle, alpha, a, a_data, b, b_data, convolution, algorithm, workspace, workspace_bytes, beta,
                out, out_data);
  };
  if (!handle || !alpha || !beta || !a_data || !b_data || !out_data ||
      count_if_left_alone(kConvolutionSteering)) {
    return original();
  }
  const Library& library = Library::of(real);
  const auto geometry = read_geometry(library, kDirection, {handle, a, b, convolution, out});
  if (geometry) watch_for_tuning(*geometry, algorithm);
  if (!is_atomic(kDirection, algorithm)) {
    const Vouching vouching;
    return original();
  }
  std::optional<Convolution> job;
  if (geometry) {
    const auto scale = [&](const void* value) {
      return geometry->dtype == DType::f64 ? *static_cast<const double*>(value)
                                           : *static_cast<const float*>(value);
    };
    const auto [x, w, y] = as_xwy(kDirection, a_data, b_data, out_data);
    job = {*geometry, scale(alpha), scale(beta), x, w, y};
  }
  return replace_atomic_convolution(library, handle, job, original);
}

DETSHIM_CUDNN_CONVOLUTION_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim::cudnn
