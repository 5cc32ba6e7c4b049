#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec nll_loss{
    .summary = "PyTorch's `nll_loss` of images. `skipped` is the ignored label",
    .options = {kRealType},
    .arguments = {{Kind::integer, {"classes", "pixels", "image_blocks", "skipped"}},
                  {Kind::pointer, {"data", "labels", "weights", "out", "total_weight"}}},
};

inline constexpr ReplacementSpec ctc_label_grad{
    .summary = "the labels' terms in the gradient of PyTorch's `ctc_loss`",
    .options = {kWideType, kIndexType},
    .arguments = {{Kind::integer,
                   {"batch", "classes", "states", "sequence_states", "state_stride", "out_moment_stride",
                    "out_class_stride", "moment_stride", "sequence_stride", "class_stride", "label_stride",
                    "data_stride"}},
                  {Kind::pointer,
                   {"lengths", "label_lengths", "label_starts", "labels", "scores", "forward", "backward",
                    "losses", "data", "out"}},
                  {Kind::flag, {"zeroes_infinity"}}},
};

}  // namespace detshim::specs
