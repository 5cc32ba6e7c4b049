// The tensors of a launch that has PyTorch's adaptive pooling, or its 3D pooling, to undo.
#pragma once

#include "kernel_db/arguments.h"
#include "replacements/shared/torch_tensors.h"

namespace detshim::torch {

// Contiguous, with the axes plane, frame, row and column. An image is a volume of one frame.
struct PooledVolumes {
  Tensor out;
  Tensor data;
  std::vector<Slab> slabs;  // the parts of `data` that the launch takes

  // `count` is the number of frames, over all planes.
  static PooledVolumes read(const Arguments& arguments, std::int64_t count) {
    const bool is_flat = !arguments.has("depth");
    const std::int64_t depth = is_flat ? 1 : arguments.small_count("data_depth");
    std::vector<Slab> slabs = slabs_of(is_flat ? 0 : arguments.small_count("first_frame"), count, depth);
    const std::int64_t planes = slabs.back().first_plane + slabs.back().planes;
    return {contiguous(arguments.pointer("out"), {planes, is_flat ? 1 : arguments.count("depth"),
                                                  arguments.count("height"), arguments.count("width")}),
            contiguous(arguments.pointer("data"),
                       {planes, depth, arguments.count("data_height"), arguments.count("data_width")}),
            std::move(slabs)};
  }
};

inline Tensor planes_in(const Slab& slab, const Tensor& tensor, DType dtype) {
  return narrowed(tensor, dtype, 0, slab.first_plane, slab.planes);
}

inline Tensor frames_in(const Slab& slab, const Tensor& tensor, DType dtype) {
  return narrowed(planes_in(slab, tensor, dtype), dtype, 1, slab.first_frame, slab.frames);
}

}  // namespace detshim::torch
