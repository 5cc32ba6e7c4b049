add_library(detshim_replacements STATIC
  attention.cpp average_pool.cpp bias_grad.cpp convolution.cpp crop_and_resize.cpp cross_entropy.cpp depthwise.cpp
  dilation.cpp embedding.cpp footprint.cpp grid_sample.cpp indexed_sums.cpp losses.cpp max_pool.cpp ordered_scatter.cpp
  padding.cpp prefix_scan.cpp replacements.cpp reruns.cpp resample.cpp resize.cpp scatter.cpp segment_reduce.cpp
  sparse_matmul.cpp strided_axes.cpp strided_scatter.cpp torch_tensors.cpp vision.cpp
  engines/column_sums.cpp engines/computed_rows.cpp engines/plane_sums.cpp engines/reduce_by_key.cpp
  engines/reduction_tree.cpp engines/row_reduce.cpp engines/scatter_add.cpp engines/sort_by_key.cpp
  rewriter/code_cache.cpp rewriter/compiler.cpp rewriter/emit.cpp rewriter/instructions.cpp rewriter/pool.cpp
  rewriter/ptx_text.cpp rewriter/rewritten_kernel.cpp rewriter/stamps.cpp rewriter/windows.cpp
  runtime/captured_scratch.cpp runtime/device_context.cpp runtime/driver.cpp runtime/graphs.cpp runtime/own_kernels.cpp
  runtime/queue.cpp runtime/scratch_arena.cpp)
set_target_properties(detshim_replacements PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(detshim_replacements PUBLIC detshim_kernel_db)

detshim_fatbins(fatbins
  attention.cu average_pool.cu bias_grad.cu convolution.cu crop_and_resize.cu cross_entropy.cu depthwise.cu dilation.cu
  embedding.cu grid_sample.cu indexed_rows.cu losses.cu narrow_convolution.cu ordered_scatter.cu padding.cu page_hashes.cu prefix_scan.cu resample.cu
  resize.cu sparse_matmul.cu strided_rows.cu vision.cu engines/reduce_by_key.cu
  engines/row_reduce.cu engines/scatter_add.cu engines/sort_by_key.cu rewriter/fold.cu runtime/nothing.cu)
detshim_embed(detshim_replacements runtime/kernel_images.h kernel_images ${fatbins})

# For the oldest GPU, because it is pasted into PTX for any.
set(injected "${CMAKE_CURRENT_BINARY_DIR}/injected.ptx")
detshim_device_code(rewriter/injected.cu "${injected}" -ptx -rdc=true -arch=compute_75)
detshim_embed(detshim_replacements runtime/kernel_images.h injected_code "${injected}")

# Without this, sqrt would make every process load libm.
set_source_files_properties(footprint.cpp PROPERTIES COMPILE_OPTIONS -fno-math-errno)
