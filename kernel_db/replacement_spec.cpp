#include "kernel_db/replacement_spec.h"

namespace detshim {
namespace {

using enum ArgumentSpec::Kind;
using NameList = std::initializer_list<std::string_view>;

std::vector<ArgumentSpec> takes(NameList counts, NameList pointers, std::vector<ArgumentSpec> others = {}) {
  std::vector<ArgumentSpec> all;
  for (const std::string_view name : counts) all.push_back({name});
  for (const std::string_view name : pointers) all.push_back({name, pointer});
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

std::vector<ArgumentSpec> optional(NameList counts, std::vector<ArgumentSpec> others = {}) {
  for (const std::string_view name : counts) others.push_back({name, integer, false});
  return others;
}

std::vector<ReplacementSpec> make_specs() {
  const OptionSpec real_type{"dtype", {"f16", "bf16", "f32", "f64"}};
  const OptionSpec real_or_complex{"dtype", {"f16", "bf16", "f32", "f64", "c64", "c128"}};
  const OptionSpec any_type{"dtype", {"f16", "bf16", "f32", "f64", "c64", "c128", "i8", "i16", "i32", "i64"}};
  const OptionSpec crop_type{"dtype", {"f16", "f32", "f64"}};
  const OptionSpec index{"index", {"i32", "i64"}};
  const OptionSpec op{"op", {"sum", "prod"}};
  const OptionSpec update{"op", {"assign", "add", "sub", "mul", "div"}};
  const auto matrix = takes({"rows", "columns"}, {"data", "out"});
  const NameList crop{"box_count", "batch", "height", "width", "crop_height", "crop_width", "channels"};
  const auto dilation =
      takes({"batch", "height", "width", "channels", "filter_height", "filter_width", "data_height",
             "data_width", "stride_y", "stride_x", "rate_y", "rate_x", "pad_y", "pad_x"},
            {"image", "filter", "data", "out"});
  const OptionSpec wide_type{"dtype", {"f32", "f64"}};
  const auto indexed = takes({"out_axis", "data_axis", "segments"}, {},
                             {{"out", structure},
                              {"data", structure},
                              {"ids", structure},
                              {"factor", element},
                              {"width", integer, false},
                              {"elements", integer, false}});
  const auto scattered =
      takes({"elements", "segments", "segment_stride"}, {"ids", "data", "out"}, {{"axes", structure}});
  const NameList pooled{"height", "width", "data_height", "data_width"};
  const auto frames = optional({"depth", "data_depth", "first_frame"});
  const NameList regions{"elements",       "outputs",     "channels",     "height",
                         "width",          "data_height", "data_width",   "region_stride",
                         "channel_stride", "row_stride",  "column_stride"};
#define DETSHIM_NAMED(name) Replacement::name, #name
  return {
      {DETSHIM_NAMED(unsorted_segment_reduce),
       {real_or_complex, index, op},
       takes({"rows", "width", "segments"}, {"ids", "data", "out"})},
      {DETSHIM_NAMED(sorted_segment_reduce),
       {real_type, index, op},
       takes({"rows", "width", "segments"}, {"ids", "data", "out"}, {{"initial", element, false}})},
      {DETSHIM_NAMED(bias_grad),
       {real_type},
       takes({"channels"}, {"data", "out"},
             {{"elements", integer, false}, {"batch", integer, false}, {"image", integer, false}})},
      {DETSHIM_NAMED(row_sum), {real_type, {"map", {"identity", "exp"}}}, matrix},
      {DETSHIM_NAMED(row_max), {real_type}, matrix},
      {DETSHIM_NAMED(sparse_cross_entropy_loss),
       {real_type, index},
       takes({"rows", "columns"}, {"logits", "sum_exp", "labels", "out"})},
      {DETSHIM_NAMED(scatter),
       {any_type, index, update},
       takes({"rows", "elements", "segments"}, {"ids", "data", "out"})},
      {DETSHIM_NAMED(scatter_nd),
       {any_type, index, update},
       takes({"rows", "width"}, {"ids", "data", "out"}, {{"shape", integers}, {"strides", integers}})},
      {DETSHIM_NAMED(max_pool_argmax_grad),
       {real_type, index},
       takes({"elements", "image_elements", "image_outputs"}, {"ids", "data", "out"},
             {{"ids_include_batch", flag}, {"outputs", integer, false}})},
      {DETSHIM_NAMED(bincount),
       {real_type, index},
       takes({"rows", "columns", "bins", "weights"}, {"ids", "data", "out"})},
      {DETSHIM_NAMED(sparse_dense_matmul),
       {{"dtype", {"f16", "f32", "f64", "c64", "c128"}},
        index,
        {"sparse", {"plain", "adjoint"}},
        {"dense", {"plain", "adjoint"}}},
       takes({"entries", "rows", "columns", "dense_rows", "dense_columns"},
             {"ids", "values", "dense", "out"})},
      {DETSHIM_NAMED(resize_grad),
       {real_type, {"method", {"bilinear", "nearest"}}, {"grid", {"half-pixel", "legacy", "corners"}}},
       takes({"elements", "height", "width", "channels", "data_height", "data_width"}, {"data", "out"},
             {{"scale_y", real}, {"scale_x", real}})},
      {DETSHIM_NAMED(crop_image_grad),
       {crop_type},
       takes(crop, {"data", "boxes", "ids", "out"}, {{"nearest", flag}})},
      {DETSHIM_NAMED(crop_box_grad), {crop_type}, takes(crop, {"data", "image", "boxes", "ids", "out"})},
      {DETSHIM_NAMED(dilation_input_grad), {real_type}, dilation},
      {DETSHIM_NAMED(dilation_filter_grad), {real_type}, dilation},
      {DETSHIM_NAMED(depthwise_filter_grad),
       {real_type, {"layout", {"nhwc", "nchw"}}},
       takes({"batch", "height", "width", "channels", "filter_height", "filter_width", "multiplier", "stride",
              "pad_y", "pad_x", "data_height", "data_width", "data_channels"},
             {"image", "data", "out"}, {{"elements", integer, false}}),
       true},
      {DETSHIM_NAMED(index_add), {real_type, index}, indexed, true},
      {DETSHIM_NAMED(index_multiply), {real_type, index}, indexed, true},
      {DETSHIM_NAMED(strided_scatter_add), {real_type, index}, scattered, true},
      {DETSHIM_NAMED(strided_scatter_multiply), {real_type, index}, scattered, true},
      {DETSHIM_NAMED(interpolation_grad),
       {real_type, {"filter", {"linear", "cubic", "smooth-linear", "smooth-cubic"}}},
       {{"out", structure},
        {"data", structure},
        {"scale_x", real},
        {"scale_y", real, false},
        {"scale_z", real, false},
        {"corners", flag, false}},
       true},
      {DETSHIM_NAMED(bilinear_grad),
       {real_type},
       takes({"height", "width", "data_height", "data_width", "channels"}, {"data", "out"},
             {{"scale_y", real}, {"scale_x", real}, {"corners", flag}, {"elements", integer, false}})},
      {DETSHIM_NAMED(strided_bincount),
       {wide_type, {"index", {"i8", "i16", "i32", "i64"}}},
       takes({"bins", "least", "most", "elements"}, {},
             {{"out", structure}, {"data", structure}, {"ids", structure}}),
       true},
      {DETSHIM_NAMED(bag_max_grad),
       {real_type, index},
       takes({"rows", "width", "outputs", "skipped"}, {"ids", "data", "out"})},
      {DETSHIM_NAMED(embedding_grad),
       {real_type, index},
       takes({"rows", "width", "skipped"}, {"ids", "sources", "counts", "data", "out"})},
      {DETSHIM_NAMED(grid_sample_grad),
       {real_type},
       takes({"mode", "padding"}, {},
             {{"out", structure},
              {"data", structure},
              {"grid", structure},
              {"corners", flag},
              {"wants_out", flag}}),
       true},
      {DETSHIM_NAMED(pad_grad),
       {real_type, {"edge", {"reflect", "replicate"}}},
       takes({"left"}, {},
             optional({"top", "front", "first_channel", "first_image"},
                      {{"out", structure}, {"data", structure}})),
       true},
      {DETSHIM_NAMED(flat_reflection_grad),
       {real_type},
       takes({"width", "left", "right"}, {"data", "out"},
             optional({"height", "top", "bottom", "channels", "first_channel", "first_image"}))},
      {DETSHIM_NAMED(adaptive_average_grad), {real_type}, takes(pooled, {"data", "out"}, frames)},
      {DETSHIM_NAMED(average_pool_grad),
       {real_type},
       takes({"window_z", "window_y", "window_x", "stride_z", "stride_y", "stride_x", "pad_z", "pad_y",
              "pad_x", "first_frame", "divisor"},
             {}, {{"out", structure}, {"data", structure}, {"counts_padding", flag}}),
       true},
      {DETSHIM_NAMED(adaptive_max_grad), {real_type}, takes(pooled, {"ids", "data", "out"}, frames)},
      {DETSHIM_NAMED(max_pool_3d_grad),
       {real_type},
       takes(pooled, {"ids", "data", "out"},
             {{"batch"}, {"channels"}, {"depth"}, {"data_depth"}, {"first_frame"}, {"channels_last", flag}})},
      {DETSHIM_NAMED(fractional_max_grad),
       {real_type},
       {{"out", structure}, {"data", structure}, {"ids", structure}},
       true},
      {DETSHIM_NAMED(nll_loss),
       {real_type},
       takes({"classes", "pixels", "image_blocks", "skipped"},
             {"data", "labels", "weights", "out", "total_weight"})},
      {DETSHIM_NAMED(ctc_label_grad),
       {wide_type, index},
       takes({"batch", "classes", "states", "sequence_states", "state_stride", "out_moment_stride",
              "out_class_stride", "moment_stride", "sequence_stride", "class_stride", "label_stride",
              "data_stride"},
             {"lengths", "label_lengths", "label_starts", "labels", "scores", "forward", "backward", "losses",
              "data", "out"},
             {{"zeroes_infinity", flag}})},
      {DETSHIM_NAMED(prefix_scan), {real_type, op}, takes({"elements", "first_tile"}, {"data", "out"})},
      {DETSHIM_NAMED(roi_align_grad),
       {crop_type},
       takes(regions, {"regions", "data", "out"}, {{"ratio"}, {"scale", element}, {"aligned", flag}})},
      {DETSHIM_NAMED(roi_pool_grad), {crop_type}, takes(regions, {"regions", "ids", "data", "out"})},
      {DETSHIM_NAMED(deformable_input_grad),
       {crop_type},
       takes({"elements", "batch", "channels", "groups", "height", "width", "filter_height", "filter_width",
              "data_height", "data_width", "stride_y", "stride_x", "rate_y", "rate_x", "pad_y", "pad_x"},
             {"offsets", "mask", "data", "out"}, {{"has_mask", flag}})},
      {DETSHIM_NAMED(flash_attention_grad),
       {},
       takes({"batch", "heads", "query_count", "padded_query_count", "width", "padded_width", "part_stride"},
             {"starts", "out"}, {{"has_parts", flag}}),
       true},
      {DETSHIM_NAMED(efficient_attention_grad),
       {},
       takes({"batch",
              "heads",
              "query_count",
              "key_count",
              "width",
              "value_width",
              "key_row_stride",
              "value_row_stride",
              "out_head_stride",
              "queries_stride",
              "keys_stride",
              "values_stride",
              "bias_stride",
              "log_sums_stride",
              "output_stride",
              "data_stride",
              "dots_stride",
              "out_stride",
              "key_gradient_stride",
              "value_gradient_stride",
              "bias_gradient_stride"},
             {"queries", "keys", "values", "bias", "log_sums", "output", "data", "dots", "out",
              "key_gradient", "value_gradient", "bias_gradient", "starts", "workspace"},
             {{"is_causal", flag}, {"packing", flag}, {"dropout", real}}),
       true},
      {DETSHIM_NAMED(whole_counts), {wide_type}, {{"elements"}}},
      {DETSHIM_NAMED(one_block_wide), {}, {}},
  };
#undef DETSHIM_NAMED
}

}  // namespace

std::span<const ReplacementSpec> replacement_specs() {
  // Never destroyed: other threads may still launch kernels while the process exits.
  static const auto* specs = new std::vector(make_specs());
  return *specs;
}

}  // namespace detshim
