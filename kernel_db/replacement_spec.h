// What a signature may redirect to: each replacement's name, options and arguments.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace detshim {

enum class Replacement : std::uint8_t {
  unsorted_segment_reduce,
  sorted_segment_reduce,
  bias_grad,
  row_sum,
  row_max,
  sparse_cross_entropy_loss,
  scatter,
  scatter_nd,
  max_pool_argmax_grad,
  bincount,
  sparse_dense_matmul,
  resize_grad,
  crop_image_grad,
  crop_box_grad,
  dilation_input_grad,
  dilation_filter_grad,
  depthwise_filter_grad,
  index_add,
  strided_scatter_add,
  interpolation_grad,
  bilinear_grad,
  index_multiply,
  strided_scatter_multiply,
  strided_bincount,
  bag_max_grad,
  embedding_grad,
  grid_sample_grad,
  pad_grad,
  flat_reflection_grad,
  adaptive_average_grad,
  average_pool_grad,
  adaptive_max_grad,
  max_pool_3d_grad,
  fractional_max_grad,
  nll_loss,
  ctc_label_grad,
  prefix_scan,
  roi_align_grad,
  roi_pool_grad,
  deformable_input_grad,
  flash_attention_grad,
  efficient_attention_grad,
  whole_counts,
  one_block_wide,
};

// A choice that is fixed for a kernel, such as its element type.
struct OptionSpec {
  std::string_view name;
  std::vector<std::string_view> values;
};

// A value that is read from each launch.
struct ArgumentSpec {
  enum class Kind : std::uint8_t { integer, pointer, element, real, flag, integers, structure };
  static constexpr std::size_t kMaxIntegers = 8;  // in a list, of 8 bytes each

  std::string_view name;
  Kind kind = Kind::integer;
  bool required = true;
};

struct ReplacementSpec {
  Replacement id;
  std::string_view name;
  std::vector<OptionSpec> options;
  std::vector<ArgumentSpec> arguments;
  // It tests its sizes against each other, so a signature may read them from a struct with no `checks`.
  bool checks_its_sizes = false;
};

std::span<const ReplacementSpec> replacement_specs();

}  // namespace detshim
