#include "replacements/ops/average_pool/op.h"

#include "replacements/shared/pooled_volumes.h"
#include "replacements/shared/separable_plan.h"

namespace detshim {
namespace {

using torch::PooledVolumes;
using torch::Tensor;

// describe(axis, from_last, windows) is given the number of windows in the whole op.
template <class Describe>
Plan plan_pooling(DType dtype, const PooledVolumes& volumes, bool is_flat, const Describe& describe) {
  const auto as_images = [is_flat](Tensor tensor) {
    if (is_flat) tensor.axes.erase(tensor.axes.begin() + 1);
    tensor.axes.insert(tensor.axes.begin(), {1, 0});
    return tensor;
  };
  std::vector<Plan> plans;
  plans.reserve(volumes.slabs.size());
  for (const torch::Slab& slab : volumes.slabs) {
    plans.push_back(plan_separable<AveragePoolGradient>(
        dtype, as_images(planes_in(slab, volumes.out, dtype)),
        as_images(frames_in(slab, volumes.data, dtype)), [&](PooledAxis& axis, int from_last) {
          axis.first_window = from_last == 2 ? static_cast<int>(slab.first_frame) : 0;
          describe(axis, from_last, static_cast<int>(volumes.data.axes[3 - from_last].size));
        }));
  }
  return joined(std::move(plans));
}

// 0 for none.
int divisor_of(const Arguments& arguments) {
  if (arguments.has("divisor")) return static_cast<int>(arguments.integer("divisor"));
  if (!arguments.flag("has_divisor")) return 0;
  const double real = arguments.real("real_divisor");
  const bool fits = real >= -0x1p30 && real <= 0x1p30;  // and is no NaN
  if (!fits || real == 0 || real != static_cast<int>(real))
    throw Declined("its divisor is not a whole number of at most 2^30");
  return static_cast<int>(real);
}

}  // namespace

Plan plan_adaptive_average_grad(const Arguments& arguments) {
  return plan_pooling(arguments.dtype("dtype"), PooledVolumes::read(arguments, arguments.shape().grid[0]),
                      !arguments.has("depth"),
                      [](PooledAxis& axis, int, int windows) { axis.adaptive_windows = windows; });
}

Plan plan_average_pool_grad(const Arguments& arguments) {
  PooledVolumes volumes{torch::read_packed_accessor(arguments.structure("out")),
                        torch::read_packed_accessor(arguments.structure("data")),
                        {}};
  if (volumes.out.axes.size() != 4 || volumes.data.axes.size() != 4) decline_sizes();
  volumes.slabs =
      torch::slabs_of(arguments.count("first_frame"), arguments.shape().grid[2], volumes.data.axes[1].size);
  const int divisor = divisor_of(arguments);
  return plan_pooling(arguments.dtype("dtype"), volumes, false,
                      [&](PooledAxis& axis, int from_last, int windows) {
                        const auto along = [&](const std::string& name) {
                          return arguments.small_count(name + "xyz"[from_last]);
                        };
                        axis.length = along("window_");
                        axis.step = along("stride_");
                        axis.padding = along("pad_");
                        axis.counts_padding = arguments.flag("counts_padding");
                        axis.divisor = divisor != 0 && from_last > 0 ? 1 : divisor;
                        if (axis.length == 0 || axis.step == 0 ||
                            std::max(axis.size, axis.length) >= 1 << 29 || axis.padding > axis.length / 2 ||
                            std::int64_t{windows - 1} * axis.step >= axis.size + axis.padding)
                          decline_sizes();
                      });
}

}  // namespace detshim
