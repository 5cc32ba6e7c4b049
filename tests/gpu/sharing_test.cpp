// The originals update their outputs with atomics, so several streams may share one.
#include <boost/test/unit_test.hpp>
#include <chrono>
#include <thread>

#include "replacements/ops/convolution/op.h"
#include "replacements/ops/cross_entropy/op.h"
#include "replacements/ops/scatter/ordered.h"
#include "replacements/primitives/reduce_by_key.h"
#include "replacements/primitives/row_reduce.h"
#include "replacements/shared/segment_reduce.h"
#include "replacements/shared/strided_scatter.h"
#include "tests/gpu/convolution_data.h"
#include "tests/gpu/primitive_fixture.h"
#include "tests/support/op_calls.h"

namespace detshim::test {
namespace {

constexpr int kStreams = 4;
constexpr int kTurns = 33 * kStreams;  // bfloat16 counts up to 256
// Outputs start as 1. A turn adds 1, or else each stream doubles and halves them by turns.
constexpr double kSum = 1 + kTurns;
constexpr double kProduct = 1 << kStreams;

bool is_doubling(int turn) { return turn / kStreams % 2 == 0; }

DeviceArray filled(DType dtype, std::size_t count, double value, int misalignment = 0) {
  return {dtype, std::vector<double>(count, value), misalignment};
}

template <class Value>
DeviceArray listed(DType dtype, int count, const Value& value) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = value(i);
  return {dtype, values};
}

// The first row of each id has the factor, and the others have 1.
DeviceArray factors(DType dtype, int rows, int width, int segments, double factor) {
  return listed(dtype, rows * width, [=](int i) { return i < segments * width ? factor : 1; });
}

// A kernel is over before the host can launch the next, so the streams wait until all have their work.
const std::array<cudaStream_t, kStreams>& held_streams() {
  static const std::array streams{new_stream(), new_stream(), new_stream(), new_stream()};
  const auto pause = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(10)); };
  cudaEvent_t start = nullptr;
  ok(cudaEventCreateWithFlags(&start, cudaEventDisableTiming));
  ok(cudaLaunchHostFunc(streams[0], pause, nullptr));
  ok(cudaEventRecord(start, streams[0]));
  for (cudaStream_t stream : streams) ok(cudaStreamWaitEvent(stream, start));
  ok(cudaEventDestroy(start));
  return streams;
}

// update(queue, out, turn) enqueues one turn.
template <class Update>
void check_shared(DType dtype, int outputs, double expected, const Update& update) {
  for (const bool has_scratch : {true, false}) {
    DeviceContext& context = (has_scratch ? queue_with_scratch() : queue_without_scratch()).context();
    for (const int misalignment : {0, 1}) {
      const DeviceArray out = filled(dtype, outputs, 1, misalignment);
      const auto& streams = held_streams();
      for (int turn = 0; turn < kTurns; ++turn) {
        Queue queue(context, streams[turn % kStreams]);
        update(queue, out.data(), turn);
      }
      const auto wrong = outputs - std::ranges::count(out.values(), expected);
      BOOST_TEST(wrong == 0, wrong << " of " << outputs << " " << name_of(dtype) << " are wrong, scratch "
                                   << has_scratch << ", misalignment " << misalignment);
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sharing)

BOOST_AUTO_TEST_CASE(segment_sums_and_products) {
  constexpr int kSegments = 64;
  for (const DType dtype : kRealTypes) {
    // One launch, with and without packs; scatter_add; and a tree of two levels.
    for (const auto& [rows, width] : {std::pair{256, 64}, {256, 3}, {8192, 1}, {8192, 40}}) {
      BOOST_TEST_INFO_SCOPE(rows << " x " << width);
      const DeviceArray ids = listed(DType::i64, rows, [](int row) { return row % kSegments; });
      const DeviceArray terms = filled(dtype, std::size_t{1} * rows * width, 1.0 * kSegments / rows);
      const std::array scales{factors(dtype, rows, width, kSegments, 0.5),
                              factors(dtype, rows, width, kSegments, 2)};
      ReduceByKey job{.dtype = dtype,
                      .rows = rows,
                      .width = width,
                      .segments = kSegments,
                      .ids = ids.data(),
                      .sorted = false};
      for (const bool product : {false, true}) {
        BOOST_TEST_INFO_SCOPE((product ? "product" : "sum"));
        job.product = product;
        check_shared(dtype, kSegments * width, product ? kProduct : kSum,
                     [&](Queue& queue, void* out, int turn) {
                       job.data = (product ? scales[is_doubling(turn)] : terms).data();
                       job.out = out;
                       segment_reduce(queue, job);
                     });
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(ordered_products_and_quotients) {
  constexpr int kSegments = 64;
  for (const DType dtype : kRealTypes) {
    // Few rows are searched, and more are sorted.
    for (const auto& [rows, width] : {std::pair{128, 72}, {1024, 8}}) {
      const DeviceArray ids = listed(DType::i64, rows, [](int row) { return row % kSegments; });
      const std::array scales{factors(dtype, rows, width, kSegments, 0.5),
                              factors(dtype, rows, width, kSegments, 2)};
      IndexedRows indexed{.rows = rows, .width = width, .indices = ids.data()};
      for (const Update update : {Update::multiply, Update::divide}) {
        BOOST_TEST_INFO_SCOPE(rows << " x " << width << ", update " << static_cast<int>(update));
        check_shared(dtype, kSegments * width, kProduct, [&](Queue& queue, void* out, int turn) {
          indexed.data = scales[is_doubling(turn) == (update == Update::multiply)].data();
          ordered_scatter(queue, {dtype, update, indexed, kSegments, out});
        });
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(bias_gradients) {
  constexpr int kChannels = 35;
  for (const DType dtype : kRealTypes) {
    // Its own kernel, reduce_by_key, and row_reduce in one chunk and in several.
    for (const auto& [batch, image] : {std::pair{16, 1}, {1024, 1}, {2, 64}, {4, 16384}}) {
      BOOST_TEST_INFO_SCOPE(batch << " images of " << image);
      const DeviceArray data = filled(dtype, std::size_t{kChannels} * batch * image, 1.0 / batch / image);
      BiasGrad job{dtype, batch, kChannels, image, data.data(), nullptr};
      check_shared(dtype, kChannels, kSum, [&](Queue& queue, void* out, int) {
        job.out = out;
        bias_grad(queue, job);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(maxima_and_losses_of_rows) {
  constexpr int kRows = 4 * kTurns;
  for (const DType dtype : kRealTypes) {
    // Only one turn raises a given row.
    const DeviceArray peaks = listed(dtype, kRows + kTurns, [](int i) { return i % kTurns == 0 ? 2 : 0; });
    check_shared(dtype, kRows, 2, [&](Queue& queue, void* out, int turn) {
      const char* data = peaks.data<char>() + std::ptrdiff_t{turn} * size_of(dtype);
      row_reduce(queue,
                 {.dtype = dtype, .op = RowOp::max, .rows = kRows, .length = 1, .data = data, .out = out});
    });
    const DeviceArray labels(DType::i32, kRows);
    const DeviceArray logits = filled(dtype, kRows, -1);
    const DeviceArray sums = filled(dtype, kRows, 1);
    check_shared(dtype, kRows, kSum, [&](Queue& queue, void* out, int) {
      const Keys keys{labels.data(), Keys::Form::int32, 0, 1};
      queue.launch({"sparse_loss", name_of(dtype)}, 1, kRows,
                   SparseLossParams{kRows, keys, false, logits.data(), sums.data(), out});
    });
  }
}

BOOST_AUTO_TEST_CASE(sums_of_columns) {
  for (const DType dtype : kRealTypes) {
    // A thread for each column, a block, and several blocks.
    for (const auto& [side, resized] : {std::pair{16, 32}, {2, 32}, {2, 256}}) {
      BOOST_TEST_INFO_SCOPE(side << " to " << resized);
      Call call = OpCalls(dtype, 0).resize("nearest", "legacy", {1, side, side, 8}, resized, resized);
      const DeviceArray data = filled(dtype, std::get<Array>(call.arguments.at("data")).values.size(),
                                      1.0 * side * side / resized / resized);
      check_shared(dtype, side * side * 8, kSum, [&](Queue& queue, void* out, int) {
        call.plan(out, [&](const Array&) { return data.data(); }).enqueue(queue);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(sums_of_planes_and_of_computed_rows) {
  constexpr int kSteps = 60;
  constexpr int kCells = 15;
  for (const DType dtype : kRealTypes) {
    // Few planes go to reduce_by_key.
    for (const int planes : {64, 4}) {
      BOOST_TEST_INFO_SCOPE(planes << " planes");
      const DeviceArray ids = listed(DType::i64, planes * kSteps, [](int i) { return i % kCells; });
      const DeviceArray data = filled(dtype, std::size_t{kSteps} * planes, 1.0 * kCells / kSteps);
      check_shared(dtype, planes * kCells, kSum, [&](Queue& queue, void* out, int) {
        plan_strided_scatter(dtype, {.axes = {{planes, {kCells, kSteps, kSteps}}, {kSteps, {0, 1, 1}}},
                                     .segments = kCells,
                                     .out = out,
                                     .data = data.data(),
                                     .ids = ids.data()})
            .enqueue(queue);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(filter_gradients_that_accumulate) {
  const ConvCase c{1, 4, 4, 1, {8, 8}, {1, 1}, {1, 1}, {0, 0}, {1, 1}};
  for (const DType dtype : kRealTypes) {
    const ConvGeometry geometry =
        cudnn::geometry_of(ConvDirection::filter_gradient, c.shape(cudnn_type(dtype))).value();
    const DeviceArray image = filled(dtype, c.elements(0), 1.0 / 8);
    check_shared(dtype, static_cast<int>(c.elements(1)), kSum, [&](Queue& queue, void* out, int) {
      convolve(queue, {geometry, 1, 1, image.data(), out, image.data()});
    });
  }
}

// An atomic would round the total, and then the sum.
BOOST_AUTO_TEST_CASE(a_lone_writer_rounds_once_whatever_16_bits_the_output_held) {
  constexpr int kOutputs = 1 << 20;
  for (const DType dtype : {DType::f16, DType::bf16}) {
    std::vector<double> old(kOutputs);
    std::vector<double> terms = random_values(DType::f32, std::size_t{2} * kOutputs, 1);
    for (int i = 0; i < kOutputs; ++i) {
      const auto bits = static_cast<std::uint16_t>(i);
      old[i] = dtype == DType::f16 ? widen(__ushort_as_half(bits)) : widen(__ushort_as_bfloat16(bits));
      // From far below the old value to far above it.
      for (const int at : {i, kOutputs + i}) terms[at] *= std::ldexp(old[i], 2 * (i >> 16) - 18);
    }
    const DeviceArray data(dtype, terms);
    terms = data.values();
    const std::string expected = listed(dtype, kOutputs, [&](int i) {
                                   const float total =
                                       static_cast<float>(terms[i]) + static_cast<float>(terms[kOutputs + i]);
                                   return static_cast<float>(old[i]) + total;
                                 }).bits();
    for (const int misalignment : {0, 1}) {
      const DeviceArray out(dtype, old, misalignment);
      Queue queue = queue_with_scratch();
      reduce_by_key(queue,
                    {.dtype = dtype, .rows = 2, .width = kOutputs, .data = data.data(), .out = out.data()});
      BOOST_TEST((out.bits() == expected), name_of(dtype) << ", misalignment " << misalignment);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_bias_gradient_keeps_subnormals) {
  const DeviceArray data = filled(DType::f32, 2, 0x1p-149);
  const DeviceArray out = filled(DType::f32, 1, 0x1p-149);
  Queue queue = queue_with_scratch();
  bias_grad(queue, {DType::f32, 2, 1, 1, data.data(), out.data()});
  BOOST_TEST(out.values()[0] == 0x3p-149);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
