// Test data on the GPU, in any element type, seen from the host as doubles.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstring>
#include <memory>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/element.h"

namespace detshim::test {

inline void ok(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

inline cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

// Calls `function` with a value of the C++ type for `dtype`.
template <class Function>
void with_type(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::i32: return function(std::int32_t{});
    case DType::i64: return function(std::int64_t{});
    default: return with_real(dtype, function);
  }
}

class DeviceArray {
 public:
  // Zeros. `misalignment` shifts the array by that many elements.
  DeviceArray(DType dtype, std::size_t count, int misalignment = 0) : dtype_(dtype), count_(count) {
    void* memory = nullptr;
    ok(cudaMalloc(&memory, (count + misalignment + 1) * size_of(dtype)));
    memory_.reset(memory);
    data_ = static_cast<char*>(memory) + std::ptrdiff_t{misalignment} * size_of(dtype);
    ok(cudaMemset(data_, 0, count * size_of(dtype)));
    ok(cudaDeviceSynchronize());
  }

  DeviceArray(DType dtype, const std::vector<double>& values, int misalignment = 0)
      : DeviceArray(dtype, values.size(), misalignment) {
    with_type(dtype, [&](auto sample) {
      using T = decltype(sample);
      const std::vector<T> typed(values.begin(), values.end());
      ok(cudaMemcpy(data_, typed.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
      ok(cudaDeviceSynchronize());
    });
  }

  template <class T = void>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(data_);
  }

  [[nodiscard]] std::size_t bytes() const { return count_ * size_of(dtype_); }

  [[nodiscard]] std::string bits() const {
    std::string bytes(this->bytes(), '\0');
    ok(cudaDeviceSynchronize());
    ok(cudaMemcpy(bytes.data(), data_, bytes.size(), cudaMemcpyDeviceToHost));
    return bytes;
  }

  [[nodiscard]] std::vector<double> values() const {
    const std::string bytes = bits();
    std::vector<double> result(count_);
    with_type(dtype_, [&](auto value) {
      using T = decltype(value);
      for (std::size_t i = 0; i < count_; ++i) {
        std::memcpy(static_cast<void*>(&value), bytes.data() + i * sizeof(T), sizeof(T));
        if constexpr (sizeof(T) == 2) {
          result[i] = static_cast<float>(value);
        } else {
          result[i] = static_cast<double>(value);
        }
      }
    });
    return result;
  }

 private:
  DType dtype_;
  std::size_t count_;
  std::unique_ptr<void, decltype(&cudaFree)> memory_{nullptr, &cudaFree};
  void* data_ = nullptr;
};

// Normal values that `dtype` holds exactly.
inline std::vector<double> random_values(DType dtype, std::size_t count, unsigned seed, double mean = 0,
                                         double spread = 1) {
  std::mt19937_64 generator(seed);
  std::normal_distribution<double> normal(mean, spread);
  std::vector<double> values(count);
  for (double& value : values) value = normal(generator);
  return DeviceArray(dtype, values).values();
}

// The norm of the difference over the norm of the reference. NaN if anything is NaN, so no bound holds.
inline double relative_error(const std::vector<double>& values, const std::vector<double>& reference) {
  double difference = 0;
  double norm = 0;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    difference += (values.at(i) - reference[i]) * (values[i] - reference[i]);
    norm += reference[i] * reference[i];
  }
  return std::sqrt(difference / norm);
}

// One rounding for a 16-bit type, whose sums are kept in float. The float64 bound covers the reference too.
inline double tolerance(DType dtype) {
  switch (dtype) {
    case DType::f16: return 0x1p-11;
    case DType::bf16: return 0x1p-8;
    case DType::f32: return 3e-6;
    default: return 2e-13;
  }
}

// How many different results `run` returns in `times` calls.
template <class Run>
std::size_t distinct_results(int times, const Run& run) {
  std::set<std::string> results;
  for (int i = 0; i < times; ++i) results.insert(run());
  return results.size();
}

inline constexpr DType kRealTypes[] = {DType::f16, DType::bf16, DType::f32, DType::f64};

}  // namespace detshim::test
