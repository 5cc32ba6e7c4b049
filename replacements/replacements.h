// The deterministic replacements, by op family. kernel_db/replacement_spec.cpp lists their arguments.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "kernel_db/arguments.h"
#include "runtime/plan.h"

namespace detshim {

class Queue;
struct ReduceByKey;

// A launch of the original kernel in a form that is deterministic.
struct Rerun {
  Grid grid;
  std::vector<ArgumentChange> changes{};
};

// Puts one on the queue.
void rerun(Queue& queue, const Arguments& arguments, const Rerun& form);
Plan rerun_once(const Arguments& arguments, Rerun form);

// Each throws Declined if the launch asks for something that its replacement cannot do.
Plan plan_replacement(const Arguments& arguments);

Plan unsorted_segment_reduce(const Arguments& arguments);
Plan sorted_segment_reduce(const Arguments& arguments);
Plan bias_grad(const Arguments& arguments);
Plan cross_entropy_row_sum(const Arguments& arguments);
Plan cross_entropy_row_max(const Arguments& arguments);
Plan sparse_cross_entropy_loss(const Arguments& arguments);
Plan scatter_rows(const Arguments& arguments);
Plan scatter_nd(const Arguments& arguments);
Plan max_pool_argmax_grad(const Arguments& arguments);
Plan bincount(const Arguments& arguments);
Plan sparse_dense_matmul(const Arguments& arguments);
Plan resize_grad(const Arguments& arguments);
Plan crop_image_grad(const Arguments& arguments);
Plan crop_box_grad(const Arguments& arguments);
Plan dilation_input_grad(const Arguments& arguments);
Plan dilation_filter_grad(const Arguments& arguments);
Plan depthwise_filter_grad(const Arguments& arguments);
Plan index_add(const Arguments& arguments);
Plan strided_scatter_add(const Arguments& arguments);
Plan interpolation_grad(const Arguments& arguments);
Plan bilinear_grad(const Arguments& arguments);
Plan strided_bincount(const Arguments& arguments);
Plan bag_max_grad(const Arguments& arguments);
Plan embedding_grad(const Arguments& arguments);
Plan grid_sample_grad(const Arguments& arguments);
Plan pad_grad(const Arguments& arguments);
Plan flat_reflection_grad(const Arguments& arguments);
Plan adaptive_average_grad(const Arguments& arguments);
Plan average_pool_grad(const Arguments& arguments);
Plan adaptive_max_grad(const Arguments& arguments);
Plan max_pool_3d_grad(const Arguments& arguments);
Plan fractional_max_grad(const Arguments& arguments);
Plan nll_loss(const Arguments& arguments);
Plan ctc_label_grad(const Arguments& arguments);
Plan prefix_scan(const Arguments& arguments);
Plan roi_align_grad(const Arguments& arguments);
Plan roi_pool_grad(const Arguments& arguments);
Plan deformable_input_grad(const Arguments& arguments);
Plan flash_attention_grad(const Arguments& arguments);
Plan efficient_attention_grad(const Arguments& arguments);
Plan whole_counts(const Arguments& arguments);
Plan one_block_wide(const Arguments& arguments);

// Runs the job on the engine that suits its shape.
void segment_reduce(Queue& queue, const ReduceByKey& job);
Plan plan_segment_reduce(const ReduceByKey& job);

// out[channel] += the sum of data[:, channel, :].
struct BiasGrad {
  DType dtype;
  std::int64_t batch;
  std::int64_t channels;
  std::int64_t image;  // 1 for channels last
  const void* data;
  void* out;
};

void bias_grad(Queue& queue, const BiasGrad& job);

}  // namespace detshim
