// Runs each kernel of atomic_kernels.cu that can be rewritten, and prints its hashes as JSON.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/formatted.h"
#include "base/hash.h"
#include "tests/support/atomic_kernels.h"

namespace detshim::test {
namespace {

struct Shape {
  std::string name;
  int rows;
  int width;
  int segments;
  unsigned blocks;  // 0: a thread for each value
  unsigned threads;
};

// From the generator's integers alone, because the library's distributions may change.
std::vector<double> portable_values(std::size_t count) {
  std::mt19937_64 generator(1);
  std::vector<double> values(count);
  for (double& value : values) {
    const auto digits = static_cast<double>(static_cast<std::int64_t>(generator()) >> 10);
    value = std::ldexp(digits, -53 - static_cast<int>(generator() % 8));
  }
  return values;
}

template <class T>
void set_variable(const char* name, const T& value) {
  CUdeviceptr address = 0;
  DETSHIM_CU(cuModuleGetGlobal)(&address, nullptr, atomic_module("fatbin"), name);
  DETSHIM_CU(cuMemcpyHtoD)(address, &value, sizeof(value));
}

std::string hash_of(const std::string& kernel, const Shape& shape, const AtomicProblem& problem) {
  // As large as the data, since not every kernel's outputs are its segments.
  const DeviceArray out(problem.dtype, std::size_t{1} * shape.rows * shape.width);
  const DeviceArray target = problem.zeros();
  set_variable("factors", std::array{3.0F, 0.7F});
  set_variable("divisor", 1.3F);
  set_variable("target", target.data());
  AtomicLaunch launch = problem.launch(function_in(atomic_module("fatbin"), kernel), out);
  launch.threads = shape.threads;
  launch.blocks = shape.blocks != 0 ? shape.blocks : shape.rows * shape.width / shape.threads + 1;
  // The second launch adds to what is not zero.
  std::string bits;
  for (int turn = 0; turn < 2; ++turn) {
    launch.run();
    bits += out.bits();
    bits += target.bits();
  }
  return formatted("{:016x}", Hash().add(bits).value());
}

void print_cases() {
  std::vector<std::string> cases;
  const auto add = [&](const std::vector<std::string>& kernels, const Shape& shape) {
    const std::vector<double> ids = AtomicProblem::random_ids(shape.rows, shape.segments);
    const std::vector<double> values = portable_values(ids.size() * shape.width);
    for (const std::string& kernel : kernels) {
      const AtomicProblem problem(type_of_kernel(kernel), shape.width, shape.segments, ids, values);
      cases.push_back(formatted(R"("{}: {}": {{"hashes": ["{}", "{}"]}})", shape.name, kernel,
                                hash_of(kernel, shape, problem), hash_of(kernel, shape, problem)));
    }
  };
  add({"plain_f16", "plain_bf16", "plain_f32", "plain_f64", "pairs_f16", "pairs_bf16", "pairs_f32",
       "vectors_f32", "vectors_f16", "swap_f16", "swap_f32", "swap_f64", "variables_f32", "total_f32"},
      {"rows", 30'000, 24, 700, 264, 1024});
  add({"plain_f16", "plain_bf16", "plain_f32", "plain_f64"}, {"crowded", 200'001, 1, 5, 264, 1024});
  add({"shared_f32", "shared_swap_f32", "generic_f32", "dynamic_f16", "dynamic_bf16", "dynamic_f32",
       "dynamic_f64"},
      {"shared", 100'000, 3, 50, 40, 1024});
  add({"read_back_f32"}, {"one_block", 50'000, 3, 70, 1, 1024});
  add({"bilinear_f32"}, {"images", 4 * 48 * 48, 8, 16, 264, 1024});
  // Only a power of two of threads can be grouped.
  for (const auto& [name, threads] : {std::pair{"ungrouped", 96U}, {"grouped", 128U}}) {
    add({"direct_f16", "direct_f32", "direct_f64", "direct_pairs_bf16", "direct_vectors_f32",
         "direct_twice_f32", "direct_swap_f32"},
        {name, 5001, 128, 700, 0, threads});
  }
  fmt::print("{{{}}}\n", fmt::join(cases, ", "));
}

}  // namespace
}  // namespace detshim::test

int main() {
  if (!detshim::test::has_sm_90()) return 77;
  detshim::test::print_cases();
}
