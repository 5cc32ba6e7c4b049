#include "replacements/ops/padding/op.h"

#include "replacements/shared/separable_plan.h"

namespace detshim {
namespace {

using torch::Tensor;

std::int64_t count_or(const Arguments& arguments, const char* name, std::int64_t otherwise) {
  return arguments.has(name) ? arguments.small_count(name) : otherwise;
}

Plan plan_whole_padding(const Arguments& arguments, bool reflects, const Tensor& out, const Tensor& data) {
  return plan_separable<PaddingGradient>(
      arguments.dtype("dtype"), out, data, [&](PaddedAxis& axis, int from_last) {
        const std::int64_t before = arguments.integer(std::array{"left", "top", "front"}[from_last]);
        const std::int64_t after = axis.resized - axis.size - before;
        if (std::max({before, -before, std::int64_t{axis.size}}) >= 1 << 29 ||
            (reflects && std::max(before, after) >= axis.size))
          decline_sizes();
        axis.before = static_cast<int>(before);
        axis.reflects = reflects;
      });
}

// The grid's last two sizes say how many channels and images the launch takes.
Plan plan_padding(const Arguments& arguments, bool reflects, const Tensor& out, const Tensor& data) {
  const DType dtype = arguments.dtype("dtype");
  const auto taken = [&](const Tensor& tensor) {
    return narrowed(
        narrowed(tensor, dtype, 0, count_or(arguments, "first_image", 0), arguments.shape().grid[2]), dtype,
        1, count_or(arguments, "first_channel", 0), arguments.shape().grid[1]);
  };
  return plan_whole_padding(arguments, reflects, taken(out), taken(data));
}

}  // namespace

Plan plan_row_reflection_grad(const Arguments& arguments) {
  const auto rows = [&](const char* array, const char* width) {
    return torch::contiguous(arguments.pointer(array),
                             {1, arguments.small_count("rows"), arguments.small_count(width)});
  };
  return plan_whole_padding(arguments, true, rows("out", "width"), rows("data", "data_width"));
}

Plan plan_pad_grad(const Arguments& arguments) {
  return plan_padding(arguments, arguments.option("edge") == "reflect",
                      torch::read_packed_accessor(arguments.structure("out")),
                      torch::read_packed_accessor(arguments.structure("data")));
}

Plan plan_flat_reflection_grad(const Arguments& arguments) {
  const auto [blocks, channels, images] = arguments.shape().grid;
  std::vector<std::int64_t> sizes{count_or(arguments, "first_image", 0) + images,
                                  count_or(arguments, "channels", channels)};
  std::vector<std::int64_t> padded = sizes;
  const auto add_axis = [&](const char* size, const char* before, const char* after) {
    sizes.push_back(arguments.small_count(size));
    padded.push_back(sizes.back() + static_cast<int>(arguments.integer(before)) +
                     static_cast<int>(arguments.integer(after)));
  };
  if (arguments.has("height")) add_axis("height", "top", "bottom");
  add_axis("width", "left", "right");
  return plan_padding(arguments, true, torch::contiguous(arguments.pointer("out"), sizes),
                      torch::contiguous(arguments.pointer("data"), padded));
}

}  // namespace detshim
