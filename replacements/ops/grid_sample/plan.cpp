#include "replacements/ops/grid_sample/op.h"

#include <algorithm>

#include "replacements/ops/grid_sample/spatial_transformer.h"
#include "replacements/shared/plans.h"
#include "replacements/shared/rerun.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

using torch::Tensor;

struct Sampling {
  DType dtype;
  SampleMode mode;
  SamplePadding padding;
  bool corners;
  Tensor out;
  Tensor data;
  Tensor grid;

  // The innermost first.
  [[nodiscard]] std::vector<StridedAxis> sample_axes() const {
    std::vector<StridedAxis> axes;
    for (std::size_t i = data.axes.size() - 1; i >= torch::kPlainAxes; --i) {
      if (data.axes[i].size != grid.axes[i - 1].size) decline_sizes();
      axes.push_back({data.axes[i].size, {0, data.axes[i].stride, grid.axes[i - 1].stride}});
    }
    return axes;
  }

  [[nodiscard]] GridSamples samples() const {
    const std::size_t axes = out.axes.size();
    const auto rank = static_cast<int>(axes - torch::kPlainAxes);
    if ((rank != 2 && rank != 3) || data.axes.size() != axes || grid.axes.size() != axes ||
        grid.axes.back().size != rank || grid.axes[0].size != out.axes[0].size ||
        data.axes[0].size != out.axes[0].size || data.axes[1].size != out.axes[1].size)
      decline_sizes();
    const auto size = [&](int from_last) {
      return from_last < rank ? static_cast<int>(out.axes[axes - 1 - from_last].size) : 1;
    };
    return {mode,
            padding,
            corners,
            rank,
            {size(0), size(1), size(2)},
            static_cast<int>(out.axes[1].size),
            {out.axes[0].stride, data.axes[0].stride, grid.axes[0].stride},
            {out.axes[1].stride, data.axes[1].stride, 0},
            StridedAxes::of(merged(sample_axes())),
            grid.axes.back().stride,
            data.data,
            grid.data,
            {length_of(out), length_of(data), length_of(grid)}};
  }

  [[nodiscard]] Plan plan_image_gradient() const {
    const GridSamples all = samples();
    if (count_of(out) == 0 || count_of(data) == 0) return nothing_to_do();
    const std::int64_t sides = std::int64_t{all.sizes[0]} + all.sizes[1] + all.sizes[2];
    // The original has its positions in its own type, and so may take another nearest pixel.
    const double position_error = size_of(dtype) > 2 ? 0
                                  : mode == SampleMode::nearest
                                      ? 1
                                      : epsilon_of(dtype) * static_cast<double>(4 * sides);
    const SampledImageGradient op{all};
    if (op.has_frame_steps() && all.sizes[2] > 1 << std::numeric_limits<float>::digits) decline_sizes();
    return plan_plane_sums(op,
                           {.dtype = dtype,
                            .out = out.data,
                            .outputs = length_of(out),
                            .planes = small_product({out.axes[0].size, all.channels}),
                            .cells = small_product({all.sizes[0], all.sizes[1], all.sizes[2]}),
                            .cell_stride = pixel_stride(out),
                            .steps = small_product({count_of(sample_axes()), op.has_frame_steps() ? 4 : 1}),
                            .step_terms = mode == SampleMode::cubic ? 16 : 1,
                            .interleaved = all.channels > 1 && all.channel_stride.data == 1,
                            .planes_alike = all.channels},
                           interpolation_error(dtype, sides) + position_error);
  }
};

}  // namespace

// The original still makes the grid's gradient, for which it needs no atomics.
Plan plan_grid_sample_grad(const Arguments& arguments) {
  const auto tensor = [&](const char* name) { return torch::read_tensor_info(arguments.structure(name)); };
  const std::int64_t mode = arguments.has("mode") ? arguments.count("mode") : 2;
  if (mode > 2 || arguments.count("padding") > 2) throw Declined("its mode is unknown");
  Plan plan = nothing_to_do();
  if (arguments.flag("wants_out")) {
    plan = Sampling{arguments.dtype("dtype"),
                    static_cast<SampleMode>(mode),
                    static_cast<SamplePadding>(arguments.count("padding")),
                    arguments.flag("corners"),
                    tensor("out"),
                    tensor("data"),
                    tensor("grid")}
               .plan_image_gradient();
  }
  return joined({std::move(plan), rerun_once(arguments, {arguments.shape().grid, {{"wants_out", 0}}})});
}

Plan plan_sampler_gradients(const SamplerGradients& job) {
  const Tensor& out = job.image_gradient;
  const auto is_like = [](const torch::Axis& a, const torch::Axis& b) { return a.size == b.size; };
  if (job.data.axes.size() != 4 || !std::ranges::equal(out.axes, job.image.axes, is_like) || !is_dense(out))
    throw Declined("its tensors are not images with no gaps");
  const auto& axes = job.data.axes;
  const Tensor grid = torch::contiguous(job.grid, {axes[0].size, axes[2].size, axes[3].size, 2});
  Sampling sampling{job.dtype, SampleMode::linear, SamplePadding::zeros, true, out, job.data, grid};
  Plan image_plan = sampling.plan_image_gradient();

  sampling.out = job.image;
  SampledGridGradient op{sampling.samples(), job.image.data, pixel_stride(job.image),
                         static_cast<unsigned>(small_product({axes[2].size, axes[3].size}))};
  // A column's number is its place in the grid, so the samples must stay in that order.
  op.samples = StridedAxes::of(sampling.sample_axes());
  const Plan clear{{}, [=](Queue& queue) {
                     queue.zero(job.image_gradient.data,
                                std::size_t{1} * count_of(job.image_gradient) * size_of(job.dtype));
                     queue.zero(job.grid_gradient, std::size_t{1} * count_of(grid) * size_of(job.dtype));
                   }};
  return joined(
      {clear, std::move(image_plan),
       plan_column_sums(op, job.dtype,
                        {job.dtype, job.grid_gradient, count_of(grid), count_of(grid) / 2, op.channels})});
}

}  // namespace detshim
