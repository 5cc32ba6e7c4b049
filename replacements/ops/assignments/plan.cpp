// PyTorch's assignments at stored indices: index_put, index_copy, scatter, put_ and max_unpool.
#include <bit>

#include "replacements/shared/assignment.h"
#include "replacements/shared/plans.h"
#include "replacements/shared/strided_scatter.h"
#include "replacements/shared/torch_tensors.h"

namespace detshim {
namespace {

using torch::Walked;

std::vector<StridedAxis> walked_axes(const Arguments& arguments, std::initializer_list<Walked> tensors) {
  auto axes = torch::read_offset_calculator(arguments.structure("axes"), tensors);
  if (count_of(axes) != arguments.count("elements")) decline_sizes();
  return axes;
}

Assignment assignment_of(const Arguments& arguments, std::vector<StridedAxis> axes, std::int64_t segments,
                         std::int64_t segment_stride) {
  return {arguments.dtype("dtype"),
          arguments.pointer("out"),
          arguments.pointer("data"),
          std::move(axes),
          {{arguments.pointer("ids"), segments, segment_stride}}};
}

}  // namespace

Plan plan_index_put(const Arguments& arguments) {
  const DType dtype = arguments.dtype("dtype");
  const int bytes = size_of(dtype);
  Assignment job{dtype,
                 arguments.pointer("out"),
                 arguments.pointer("data"),
                 walked_axes(arguments, {{&Place::out, bytes}, {&Place::data, bytes}, {&Place::ids, 8}}),
                 {},
                 DType::i64,
                 StrayIndex::wraps};
  const auto entry = [&arguments](const char* name, int i) {
    return torch::read_array_entry(arguments.structure(name), i);
  };
  for (int i = 0; i < arguments.small_count("indices"); ++i) {
    if (entry("strides", i) % bytes != 0) decline_sizes();
    job.indices.push_back(
        {std::bit_cast<const void*>(entry("ids", i)), entry("sizes", i), entry("strides", i) / bytes});
  }
  return plan_assignment(std::move(job));
}

Plan plan_strided_assign(const Arguments& arguments) {
  const Walked out{&Place::out, size_of(arguments.dtype("dtype"))};
  const Walked data{&Place::data, out.unit};
  const Walked ids{&Place::ids, size_of(arguments.dtype("index"))};
  Assignment job =
      assignment_of(arguments,
                    arguments.option("second") == "data" ? walked_axes(arguments, {out, data, ids})
                                                         : walked_axes(arguments, {out, ids, data}),
                    arguments.count("segments"), arguments.count("segment_stride"));
  job.index = arguments.dtype("index");
  return plan_assignment(std::move(job));
}

Plan plan_row_assign(const Arguments& arguments) {
  return plan_assignment(
      {DType::i8,
       arguments.pointer("out"),
       arguments.pointer("data"),
       {{arguments.count("width"), {1, 1, 0}},
        {arguments.count("rows"), {0, arguments.count("data_stride"), 1}}},
       {{arguments.pointer("ids"), arguments.count("segments"), arguments.count("out_stride")}},
       arguments.dtype("index")});
}

Plan plan_put(const Arguments& arguments) {
  const DType dtype = arguments.dtype("dtype");
  Assignment job =
      assignment_of(arguments, walked_axes(arguments, {{&Place::data, size_of(dtype)}, {&Place::ids, 8}}),
                    arguments.count("outputs"), 1);
  job.stray = StrayIndex::wraps;
  if (!arguments.flag("is_contiguous")) {
    job.flattened = torch::read_offset_calculator(arguments.structure("out_axes"), {{&Place::out, 1}});
    if (count_of(job.flattened) != arguments.count("outputs")) decline_sizes();
  }
  if (arguments.option("op") == "assign") return plan_assignment(std::move(job));
  if (!is_real(dtype)) throw Declined("only real numbers can be added");
  if (!job.flattened.empty()) throw Declined("it adds to a tensor that is not contiguous");
  return plan_strided_scatter(dtype, {.axes = std::move(job.axes),
                                      .segments = job.indices[0].size,
                                      .out = job.out,
                                      .data = job.data,
                                      .ids = job.indices[0].ids,
                                      .wraps = true});
}

Plan plan_max_unpool_2d(const Arguments& arguments) {
  if (arguments.count("elements") == 0) return nothing_to_do();
  const std::int64_t values = product_of(arguments.count("data_height"), arguments.count("data_width"));
  const std::int64_t pixels = product_of(arguments.count("height"), arguments.count("width"));
  if (values == 0 || arguments.count("elements") % values != 0) decline_sizes();
  return plan_assignment(assignment_of(
      arguments, {{values, {0, 1, 1}}, {arguments.count("elements") / values, {pixels, values, values}}},
      pixels, 1));
}

Plan plan_max_unpool_3d(const Arguments& arguments) {
  const DType dtype = arguments.dtype("dtype");
  const torch::Tensor data = torch::read_packed_accessor(arguments.structure("data"));
  const torch::Tensor ids = torch::read_packed_accessor(arguments.structure("ids"));
  if (data.axes.size() != 4 ||
      !std::ranges::equal(data.axes, ids.axes, {}, &torch::Axis::size, &torch::Axis::size))
    decline_sizes();
  const std::int64_t voxels =
      product_of(arguments.count("depth"), product_of(arguments.count("height"), arguments.count("width")));
  std::vector<Plan> plans;
  for (const torch::Slab& slab :
       torch::slabs_of(arguments.count("first_frame"), arguments.shape().grid[2], data.axes[1].size)) {
    const auto part = [&slab](const torch::Tensor& tensor, DType type) {
      return narrowed(narrowed(tensor, type, 0, slab.first_plane, slab.planes), type, 1, slab.first_frame,
                      slab.frames);
    };
    const torch::Tensor own_data = part(data, dtype);
    const torch::Tensor own_ids = part(ids, DType::i64);
    std::vector<StridedAxis> axes;
    for (std::size_t i = data.axes.size(); i-- > 0;)
      axes.push_back({own_data.axes[i].size, {i == 0 ? voxels : 0, data.axes[i].stride, ids.axes[i].stride}});
    void* out =
        static_cast<std::byte*>(arguments.pointer("out")) + slab.first_plane * voxels * size_of(dtype);
    plans.push_back(
        plan_assignment({dtype, out, own_data.data, std::move(axes), {{own_ids.data, voxels, 1}}}));
  }
  return joined(std::move(plans));
}

}  // namespace detshim
