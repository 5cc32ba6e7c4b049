#include "replacements/ops/first_match/op.h"

#include <ranges>

#include "replacements/shared/plans.h"
#include "replacements/shared/rerun.h"
#include "replacements/shared/torch_tensors.h"
#include "runtime/queue.h"

namespace detshim {

Plan plan_first_match(const Arguments& arguments) {
  const int slices = arguments.small_count("slices");
  if (slices == 0) return nothing_to_do();
  const auto tensor = [&](const char* name) { return torch::read_tensor_info(arguments.structure(name)); };
  const auto slices_in = [slices](const torch::Tensor& of) {
    std::vector<StridedAxis> axes;
    for (const torch::Axis& axis : of.axes | std::views::reverse) {
      if (axis.size != 1) axes.push_back({axis.size, {0, axis.stride, 0}});
    }
    if (count_of(axes) != slices) decline_sizes();
    return StridedAxes::of(axes);
  };
  const DType dtype = arguments.dtype("dtype");
  constexpr std::array<std::uint64_t, 4> kInfinities{0x7c00, 0x7f80, 0x7f800000, 0x7ff0000000000000};
  const torch::Tensor values = tensor("values");
  const torch::Tensor data = tensor("data");
  const torch::Tensor ids = tensor("ids");
  const FirstMatch job{size_of(dtype),
                       is_real(dtype) ? kInfinities.at(static_cast<std::size_t>(dtype)) : 0,
                       arguments.count("length"),
                       arguments.count("stride"),
                       values.data,
                       data.data,
                       static_cast<std::int64_t*>(ids.data),
                       slices_in(values),
                       slices_in(data),
                       slices_in(ids)};
  // Few slices need wide blocks to keep the memory busy.
  const std::int64_t most_warps = slices < 512 ? 32 : 4;
  const int threads =
      kWarp * static_cast<int>(std::clamp<std::int64_t>(ceil_div(job.length, kWarp), 1, most_warps));
  return joined({rerun_once(arguments, {arguments.shape().grid}),
                 {{}, [=](Queue& queue) { queue.launch({"first_match"}, slices, threads, job); }}});
}

}  // namespace detshim
