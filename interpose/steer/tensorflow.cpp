// TensorFlow's BiasAddGrad times its atomic kernel against a reduction that rounds differently, and the call
// that does the timing returns the reduction's result. These hooks on the reduction make it run the same
// replacement as the atomic kernel, so neither the winner nor which call did the timing shows in the result.
#include <utility>

#include "interpose/binding/define.h"
#include "interpose/launch/contexts.h"
#include "interpose/launch/dispatch.h"
#include "interpose/report/log.h"
#include "interpose/report/summary.h"
#include "replacements/ops/bias_grad/op.h"

namespace detshim {
namespace {

using BiasReduction = void (*)(void*, void*, const void*, int, int);

struct Reduction {
  BiasReduction real = nullptr;
  void* op_context = nullptr;
  void* out = nullptr;
  const void* in = nullptr;
  int rows = 0;
  int columns = 0;

  void operator()() const {
    if (real) real(op_context, out, in, rows, columns);
  }
};

// With channels first, TensorFlow sums each image into a temporary and then sums that over the batch. The
// first step is held back until the second shows the whole shape.
constinit thread_local Reduction held_back;

void reduce(DType dtype, const Reduction& images, const Reduction& batch) {
  if (!count_if_left_alone(kBiasTunerSteering)) {
    try {
      if (images.real && images.out != batch.in) throw Declined("its two steps do not belong together");
      // The stream is deep inside TensorFlow's op context, and its own launch is the stable way to learn it.
      const auto stream = stream_used_by(batch);
      if (!stream) throw Declined("its reduction launched no kernel that detshim could see");
      enqueue_replacement(*stream, [&](Queue& queue) {
        queue.zero(batch.out, std::size_t{1} * batch.columns * size_of(dtype));
        bias_grad(queue, BiasGrad{dtype, batch.rows, batch.columns, images.real ? images.columns : 1,
                                  images.real ? images.in : batch.in, batch.out});
      });
      tally(Outcome::steered, kBiasTunerSteering, "both of its paths run the replacement").add();
      return;
    } catch (const std::runtime_error& error) {
      // The reduction overwrites its output, so it can still run after part of a replacement.
      tally(Outcome::not_fixed, kBiasTunerSteering, error.what()).add();
    }
  }
  images();
  batch();
}

}  // namespace

void on_bias_row_reduction(BiasReduction real, void* op_context, void* out, const void* in, int rows,
                           int columns) {
  held_back = {real, op_context, out, in, rows, columns};
}

template <DType kType>
void on_bias_column_reduction(BiasReduction real, void* op_context, void* out, const void* in, int rows,
                              int columns) {
  reduce(kType, std::exchange(held_back, {}), {real, op_context, out, in, rows, columns});
}

DETSHIM_TENSORFLOW_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim
