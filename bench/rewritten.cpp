// Times rewritten kernels beside their originals, and prints a JSON row for each. Run it under the preload.
#include <fmt/format.h>

#include <algorithm>

#include "tests/support/atomic_kernels.h"

namespace {

using namespace detshim;
using namespace detshim::test;

struct Case {
  const char* title;
  const char* kernel;
  int rows;
  int width;
  int segments;
  int outputs = segments;  // rows of them
  bool is_skewed = false;
  int values_in_thread = 0;  // 0: the kernel loops over a grid of fixed size
};

constexpr int kM = 1 << 20;
constexpr Case kCases[] = {
    {"2M into 4", "plain_f32", 2 * kM, 1, 4},
    {"2M into 1M", "plain_f32", 2 * kM, 1, kM},
    {"1M x 64 into 50k", "plain_f32", kM, 64, 50'000},
    {"1M x 64 into 50k, skewed", "plain_f32", kM, 64, 50'000, 50'000, true},
    {"1M x 64 into 50k, float4", "vectors_f32", kM, 64, 50'000},
    {"1M x 64 into 50k, half", "plain_f16", kM, 64, 50'000},
    {"1M x 64 into 50k, bfloat16 pairs", "pairs_bf16", kM, 64, 50'000},
    {"1M x 64 into 50k, double", "plain_f64", kM, 64, 50'000},
    {"1M x 64 into 50k, compare-and-swap loop", "swap_f32", kM, 64, 50'000},
    {"1M x 64 into 50k, a thread a value", "direct_f32", kM, 64, 50'000, 50'000, false, 1},
    {"512k x 128 into 50k, a thread a float4", "direct_vectors_f32", kM / 2, 128, 50'000, 50'000, false, 4},
    {"128k x 128 into 50k, a thread a float4, skewed", "direct_vectors_f32", kM / 8, 128, 50'000, 50'000,
     true, 4},
    {"2M into 1M, a thread a value", "direct_f32", 2 * kM, 1, kM, kM, false, 1},
    {"64k x 512 into 30k", "plain_f32", kM / 16, 512, 30'000},
    {"1k x 64 into 100", "plain_f32", 1024, 64, 100},
    {"bilinear gradient, 16x192x192x64", "bilinear_f32", 16 * 192 * 192, 64, 64, 16 * 64 * 64},
    {"4M structs into 50k", "structs_f32", 4 * kM, 4, 50'000},
    {"pair forces, 256k x 16", "pair_forces_f32", kM / 4, 3, kM / 4},
    {"histogram in shared memory, 16M into 256", "shared_f32", 16 * kM, 1, 256},
    {"sum of 16M, an atomic a warp", "total_f32", 16 * kM, 1, 1}};

double microseconds(AtomicLaunch launch) {
  constexpr int kLaunches = 10;
  std::array<cudaEvent_t, 2> events{};
  for (cudaEvent_t& event : events) ok(cudaEventCreate(&event));
  std::array<float, 7> times{};
  for (float& time : times) {
    ok(cudaEventRecord(events[0]));
    for (int i = 0; i < kLaunches; ++i) launch.run();
    ok(cudaEventRecord(events[1]));
    ok(cudaEventSynchronize(events[1]));
    ok(cudaEventElapsedTime(&time, events[0], events[1]));
  }
  std::ranges::sort(times);
  return times[times.size() / 2] * 1e3 / kLaunches;
}

// Skewed ids follow Zipf's law, like words: about an eighth of them are 0.
std::vector<double> ids_for(const Case& one) {
  std::vector<double> ids = AtomicProblem::random_ids(one.rows, one.segments);
  for (double& id : ids) {
    if (one.is_skewed) id = std::fmod(std::floor(std::pow((id + 1) / one.segments, -5)) - 1, one.segments);
  }
  return ids;
}

// Drawing 64M values for each case would take longer than the timing.
DeviceArray repeating_values(DType dtype, std::size_t count) {
  const std::size_t period = std::min<std::size_t>(count, 1'000'003);
  const DeviceArray drawn(dtype, random_values(dtype, period, 1));
  DeviceArray all(dtype, count);
  for (std::size_t at = 0; at < count; at += period) {
    ok(cudaMemcpy(all.data<char>() + at * size_of(dtype), drawn.data(),
                  std::min(period, count - at) * size_of(dtype), cudaMemcpyDefault));
  }
  return all;
}

// As under a framework's allocator, where only their addresses tell that arrays do not overlap.
std::array<void*, 3> copied_into(const DeviceArray& allocation,
                                 const std::array<const DeviceArray*, 3>& arrays) {
  std::array<void*, 3> copies{};
  char* at = allocation.data<char>();
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    ok(cudaMemcpy(copies[i] = at, arrays[i]->data(), arrays[i]->bytes(), cudaMemcpyDefault));
    at += (arrays[i]->bytes() + 511) / 512 * 512;
  }
  return copies;
}

}  // namespace

int main() {
  if (!has_sm_90()) {
    fmt::print(stderr, "The rewriter's benchmark needs an sm_90 GPU.\n");
    return 0;
  }
  const DeviceArray allocation(DType::f32, std::size_t{256} * kM);
  for (const Case& one : kCases) {
    const DType dtype = type_of_kernel(one.kernel);
    const DeviceArray ids(DType::i32, ids_for(one));
    const DeviceArray data = repeating_values(dtype, std::size_t{1} * one.rows * one.width);
    const DeviceArray out(dtype, std::size_t{1} * one.outputs * one.width);
    const unsigned blocks =
        one.values_in_thread ? one.rows * one.width / one.values_in_thread / 256 : 132 * 8;
    const auto time = [&](const char* form, const std::array<void*, 3>& arrays) {
      return microseconds({function_in(atomic_module(form), one.kernel), arrays[0], arrays[1], arrays[2],
                           one.rows, one.width, one.segments, blocks, 256, 0});
    };
    const double baseline = time("cubin", {ids.data(), data.data(), out.data()});
    const double rewritten = time("fatbin", {ids.data(), data.data(), out.data()});
    const std::array<void*, 3> together = copied_into(allocation, {&ids, &data, &out});
    fmt::print(
        "{{\"name\": \"{}\", \"kernel\": \"{}\", \"baseline\": {}, \"detshim\": {}, \"one_allocation\": "
        "{}, \"baseline_in_one\": {}}}\n",
        one.title, one.kernel, baseline, rewritten, time("fatbin", together), time("cubin", together));
  }
}
