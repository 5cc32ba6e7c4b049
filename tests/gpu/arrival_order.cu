// usage: arrival_order CASE
// Sums whose order follows the timing, with no float atomic. Prints a hash, and fails if the total is wrong.
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>

#include <cstdio>
#include <numeric>
#include <string_view>

#include "tests/gpu/device_array.h"

namespace arrival {

constexpr int kValues = 1 << 23;
constexpr int kBins = 256;
constexpr int kRun = kValues / kBins;

__global__ void take_slots(int* counts, const float* values, float* slots) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  slots[i % kBins * kRun + atomicAdd(counts + i % kBins, 1)] = values[i];
}

__device__ __forceinline__ float sum_of_run(const float* values, int run) {
  float sum = 0;
  for (int i = 0; i < kRun; ++i) sum += values[run * kRun + i];
  return sum;
}

__global__ void add_runs(const float* values, float* out) {
  out[threadIdx.x] = sum_of_run(values, threadIdx.x);
}

__global__ void add_under_lock(int* lock, const float* values, volatile float* out) {
  const float sum = sum_of_run(values, blockIdx.x);
  while (atomicExch(lock, 1) != 0) {
  }
  *out = *out + sum;
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void add_from_queue(int* next, const float* values, float* out) {
  for (int run = atomicAdd(next, 1); run < kBins; run = atomicAdd(next, 1))
    out[run] = sum_of_run(values, run);
}

__global__ void number_runs(int* keys) { keys[blockIdx.x * kBins + threadIdx.x] = blockIdx.x * kBins / kRun; }

struct Add {
  __device__ float operator()(float a, float b) const { return a + b; }
};

}  // namespace arrival

int main(int, char** words) {
  using namespace arrival;
  using namespace detshim;
  using namespace detshim::test;
  std::vector<double> numbers = random_values(DType::f32, kValues, 1);
  for (double& number : numbers) number = std::fabs(number);
  const DeviceArray in(DType::f32, numbers);
  const DeviceArray results(DType::f32, kValues);
  const DeviceArray integers(DType::i32, kValues + kBins);
  auto* values = in.data<float>();
  auto* out = results.data<float>();
  auto* keys = integers.data<int>();
  const std::string_view name = words[1];
  // The total is spread over every `step`th result.
  int step = 1;
  if (name == "reduce_by_key" || name == "scan_by_key") number_runs<<<kRun, kBins>>>(keys);
  if (name == "slots") {
    const DeviceArray slots(DType::f32, kValues);
    take_slots<<<kRun, kBins>>>(keys, values, slots.data<float>());
    add_runs<<<1, kBins>>>(slots.data<float>(), out);
  } else if (name == "lock") {
    add_under_lock<<<kBins, 1>>>(keys, values, out);
  } else if (name == "queue") {
    add_from_queue<<<64, 1>>>(keys, values, out);
  } else if (name == "reduce_by_key") {
    thrust::reduce_by_key(thrust::device, keys, keys + kValues, values, keys + kValues, out);
  } else if (name == "scan_by_key") {
    thrust::inclusive_scan_by_key(thrust::device, keys, keys + kValues, values, out);
    step = kRun;
  } else {
    thrust::inclusive_scan(thrust::device, values, values + kValues, out, Add());
    step = kValues;
  }
  const std::vector<double> sums = results.values();
  double total = 0;
  for (int i = step - 1; i < kValues; i += step) total += sums[i];
  std::printf("%zx\n", std::hash<std::string>()(results.bits()));
  return std::fabs(total / std::accumulate(numbers.begin(), numbers.end(), 0.0) - 1) < 1e-4 ? 0 : 1;
}
