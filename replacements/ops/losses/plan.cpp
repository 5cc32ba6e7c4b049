#include "replacements/ops/losses/op.h"

#include "replacements/shared/plans.h"

namespace detshim {

Plan plan_nll_loss(const Arguments& arguments) {
  const DType dtype = arguments.dtype("dtype");
  const unsigned blocks = arguments.shape().grid[0];
  const unsigned image_blocks = arguments.small_count("image_blocks");
  if (image_blocks == 0 || blocks % image_blocks != 0) decline_sizes();
  const unsigned pixels = arguments.small_count("pixels");
  const auto sum = [&](const char* out, const void* data) {
    const PixelLoss op{static_cast<unsigned>(small_product({blocks / image_blocks, pixels})),
                       pixels,
                       static_cast<unsigned>(arguments.small_count("classes")),
                       arguments.integer("skipped"),
                       arguments.pointer("labels"),
                       arguments.pointer("weights"),
                       data};
    // A step waits for two loads in turn, so it is worth several terms.
    return plan_column_sums(op, dtype, {dtype, arguments.pointer(out), 1, 1, op.steps, 8, false},
                            epsilon_of(dtype));
  };
  return joined({sum("out", arguments.pointer("data")), sum("total_weight", nullptr)});
}

Plan plan_ctc_label_grad(const Arguments& arguments) {
  const auto count = [&](const char* name) { return arguments.count(name); };
  const auto size = [&](const char* name) -> unsigned { return arguments.small_count(name); };
  const auto array = [&](const char* name) { return arguments.pointer(name); };
  const unsigned batch = size("batch");
  const unsigned classes = size("classes");
  const unsigned states = size("states");
  if (states == 0 || count("sequence_states") % states != 0 || count("state_stride") != 1 ||
      count("out_class_stride") != 1 || count("out_moment_stride") != std::int64_t{batch} * classes)
    decline_sizes();
  const unsigned moments = size("sequence_states") / states;
  const CtcLabelGradient op{batch,
                            moments,
                            classes,
                            states,
                            count("moment_stride"),
                            count("sequence_stride"),
                            count("class_stride"),
                            count("label_stride"),
                            count("data_stride"),
                            arguments.dtype("index"),
                            arguments.flag("zeroes_infinity"),
                            array("lengths"),
                            array("label_lengths"),
                            array("label_starts"),
                            array("labels"),
                            array("scores"),
                            array("forward"),
                            array("backward"),
                            array("losses"),
                            array("data")};
  const DType dtype = arguments.dtype("dtype");
  const int planes = small_product({moments, batch});
  return plan_plane_sums(op,
                         {.dtype = dtype,
                          .out = array("out"),
                          .outputs = std::int64_t{planes} * classes,
                          .planes = planes,
                          .cells = static_cast<int>(classes),
                          .steps = static_cast<int>(states / 2)},
                         4 * epsilon_of(dtype));
}

}  // namespace detshim
