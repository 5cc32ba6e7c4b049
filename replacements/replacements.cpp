#include "replacements/replacements.h"

namespace detshim {

Plan plan_replacement(const Arguments& arguments) {
  switch (arguments.replacement()) {
    case Replacement::unsorted_segment_reduce: return unsorted_segment_reduce(arguments);
    case Replacement::sorted_segment_reduce: return sorted_segment_reduce(arguments);
    case Replacement::bias_grad: return bias_grad(arguments);
    case Replacement::row_sum: return cross_entropy_row_sum(arguments);
    case Replacement::row_max: return cross_entropy_row_max(arguments);
    case Replacement::sparse_cross_entropy_loss: return sparse_cross_entropy_loss(arguments);
    case Replacement::scatter: return scatter_rows(arguments);
    case Replacement::scatter_nd: return scatter_nd(arguments);
    case Replacement::max_pool_argmax_grad: return max_pool_argmax_grad(arguments);
    case Replacement::bincount: return bincount(arguments);
    case Replacement::sparse_dense_matmul: return sparse_dense_matmul(arguments);
    case Replacement::resize_grad: return resize_grad(arguments);
    case Replacement::crop_image_grad: return crop_image_grad(arguments);
    case Replacement::crop_box_grad: return crop_box_grad(arguments);
    case Replacement::dilation_input_grad: return dilation_input_grad(arguments);
    case Replacement::dilation_filter_grad: return dilation_filter_grad(arguments);
    case Replacement::depthwise_filter_grad: return depthwise_filter_grad(arguments);
    case Replacement::index_multiply:
    case Replacement::index_add: return index_add(arguments);
    case Replacement::strided_scatter_multiply:
    case Replacement::strided_scatter_add: return strided_scatter_add(arguments);
    case Replacement::interpolation_grad: return interpolation_grad(arguments);
    case Replacement::bilinear_grad: return bilinear_grad(arguments);
    case Replacement::strided_bincount: return strided_bincount(arguments);
    case Replacement::bag_max_grad: return bag_max_grad(arguments);
    case Replacement::embedding_grad: return embedding_grad(arguments);
    case Replacement::grid_sample_grad: return grid_sample_grad(arguments);
    case Replacement::pad_grad: return pad_grad(arguments);
    case Replacement::flat_reflection_grad: return flat_reflection_grad(arguments);
    case Replacement::adaptive_average_grad: return adaptive_average_grad(arguments);
    case Replacement::average_pool_grad: return average_pool_grad(arguments);
    case Replacement::adaptive_max_grad: return adaptive_max_grad(arguments);
    case Replacement::max_pool_3d_grad: return max_pool_3d_grad(arguments);
    case Replacement::fractional_max_grad: return fractional_max_grad(arguments);
    case Replacement::nll_loss: return nll_loss(arguments);
    case Replacement::ctc_label_grad: return ctc_label_grad(arguments);
    case Replacement::prefix_scan: return prefix_scan(arguments);
    case Replacement::roi_align_grad: return roi_align_grad(arguments);
    case Replacement::roi_pool_grad: return roi_pool_grad(arguments);
    case Replacement::deformable_input_grad: return deformable_input_grad(arguments);
    case Replacement::flash_attention_grad: return flash_attention_grad(arguments);
    case Replacement::efficient_attention_grad: return efficient_attention_grad(arguments);
    case Replacement::whole_counts: return whole_counts(arguments);
    case Replacement::one_block_wide: return one_block_wide(arguments);
  }
  throw Declined("its replacement is unknown");
}

}  // namespace detshim
