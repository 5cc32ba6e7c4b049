// Rewritten kernels' results, with libdetshim.so preloaded.
#include <boost/test/unit_test.hpp>
#include <cfloat>

#include "tests/support/atomic_kernels.h"

namespace detshim::test {
namespace {

struct RequireSm90 {
  RequireSm90() {
    if (has_sm_90()) return;
    std::fputs("skipped: the rewriter's test kernels need an sm_90 GPU\n", stderr);
    std::_Exit(77);
  }
};
BOOST_TEST_GLOBAL_FIXTURE(RequireSm90);

CUfunction rewritable(const std::string& name) { return function_in(atomic_module("fatbin"), name); }
CUfunction baseline(const std::string& name) { return function_in(atomic_module("cubin"), name); }

// `roundings` is for kernels that round partial sums themselves.
void check(const std::string& name, int rows, int width, int segments, unsigned blocks = 264,
           double roundings = 1) {
  BOOST_TEST_INFO_SCOPE(name << ", " << rows << " x " << width << " into " << segments);
  const AtomicProblem problem(type_of_kernel(name), rows, width, segments);
  BOOST_TEST(distinct_results(6, [&] { return problem.run(baseline(name), blocks).bits(); }) > 1);
  BOOST_TEST(distinct_results(6, [&] { return problem.run(rewritable(name), blocks).bits(); }) == 1);
  BOOST_TEST(relative_error(problem.run(rewritable(name), blocks).values(), problem.reference) <=
             roundings * tolerance(problem.dtype));
}

template <class T>
void set_variable(CUmodule module, const char* name, const T& value) {
  CUdeviceptr address = 0;
  DETSHIM_CU(cuModuleGetGlobal)(&address, nullptr, module, name);
  DETSHIM_CU(cuMemcpyHtoD)(address, &value, sizeof(value));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(rewritten_sums)

BOOST_AUTO_TEST_CASE(every_type_and_form_gives_one_right_result) {
  for (const char* name : {"plain_f16", "plain_bf16", "plain_f32", "plain_f64", "pairs_f16", "pairs_bf16",
                           "pairs_f32", "vectors_f32", "vectors_f16", "swap_f16", "swap_f32", "swap_f64"}) {
    check(name, 30'000, 24, 700);
  }
  for (const char* name : {"plain_f16", "plain_f32", "plain_f64"}) {
    check(name, 200'001, 1, 5);
    check(name, 200'001, 1, 50'000);
  }
}

BOOST_AUTO_TEST_CASE(shared_and_generic_addresses) {
  for (const char* name : {"shared_f32", "shared_swap_f32", "generic_f32", "dynamic_f16", "dynamic_bf16",
                           "dynamic_f32", "dynamic_f64"}) {
    check(name, 100'000, 3, 50, 40, 2);
  }
}

BOOST_AUTO_TEST_CASE(a_kernel_may_read_back_and_overwrite_its_sums) {
  check("read_back_f32", 50'000, 3, 70, 1);
}

BOOST_AUTO_TEST_CASE(variables_are_the_original_modules) {
  const AtomicProblem problem(DType::f32, 30'000, 8, 100);
  const auto run = [&](const char* form) {
    DeviceArray out = problem.zeros();
    set_variable(atomic_module(form), "factors", std::array{4.0F, 4.0F});
    set_variable(atomic_module(form), "divisor", 4.0F);
    set_variable(atomic_module(form), "target", out.data());
    BOOST_TEST(problem.run(function_in(atomic_module(form), "variables_f32")).values()[0] == 0);
    return out;
  };
  BOOST_TEST(distinct_results(4, [&] { return run("cubin").bits(); }) > 1);
  BOOST_TEST((run("fatbin").bits() == problem.run(rewritable("plain_f32")).bits()));
}

// Huge values cancel in pairs, far apart, and leave small ones that a double beside them would lose.
BOOST_AUTO_TEST_CASE(sums_are_exact_over_the_whole_range_whatever_the_grid) {
  constexpr int kPairs = 30'000;
  constexpr int kSegments = 200;
  for (const auto& [name, most] : {std::pair("plain_f32", 110),
                                   {"plain_bf16", 110},
                                   {"plain_f64", 300},
                                   {"dynamic_f32", 110},
                                   {"dynamic_f64", 900}}) {
    BOOST_TEST_INFO_SCOPE(name);
    const DType dtype = type_of_kernel(name);
    std::vector<double> ids = AtomicProblem::random_ids(kPairs, kSegments);
    std::vector<double> values = random_values(dtype, kPairs, 3);
    for (int i = 0; i < kPairs; ++i) values[i] = std::ldexp(values[i], i * 7 % (2 * most) - most);
    for (int i = 0; i < kPairs; ++i) {
      ids.push_back(ids[i]);
      values.push_back(-values[i]);
    }
    std::vector<double> expected;
    for (int id = 0; id < kSegments; ++id) {
      ids.push_back(id);
      values.push_back(expected.emplace_back(std::ldexp(id % 100 + 1, -90)));
    }
    const AtomicProblem problem(dtype, 1, kSegments, ids, values);
    const bool is_shared = name[0] == 'd';
    BOOST_TEST((problem.run(baseline(name)).values() != expected));
    BOOST_TEST((problem.run(rewritable(name), is_shared ? 1 : 264).values() == expected));
    BOOST_TEST((problem.run(rewritable(name), is_shared ? 1 : 7, 33).values() == expected));
  }
}

BOOST_AUTO_TEST_CASE(infinities_nans_overflow_and_subnormals) {
  const std::vector<std::vector<double>> terms{{INFINITY, 1},
                                               {-INFINITY, 1},
                                               {INFINITY, -INFINITY},
                                               {NAN, 1},
                                               {FLT_MAX, FLT_MAX, -FLT_MAX},
                                               {FLT_MAX, FLT_MAX},
                                               {0x1p-149, 0x1p-148},
                                               {1, -1}};
  const std::vector<double> expected{INFINITY, -INFINITY, NAN, NAN, FLT_MAX, INFINITY, 0x3p-149, 0};
  std::vector<double> ids;
  std::vector<double> values;
  for (std::size_t id = 0; id < terms.size(); ++id) {
    ids.insert(ids.end(), terms[id].size(), static_cast<double>(id));
    values.insert(values.end(), terms[id].begin(), terms[id].end());
  }
  const AtomicProblem problem(DType::f32, 1, static_cast<int>(terms.size()), ids, values);
  for (const char* name : {"plain_f32", "swap_f32", "shared_f32"}) {
    const std::vector<double> sums = problem.run(rewritable(name)).values();
    for (std::size_t id = 0; id < terms.size(); ++id)
      BOOST_TEST((sums[id] == expected[id] || (std::isnan(sums[id]) && std::isnan(expected[id]))),
                 name << " " << id);
  }
}

BOOST_AUTO_TEST_CASE(what_the_output_held_is_kept_and_its_neighbours_are_untouched) {
  const AtomicProblem problem(DType::f16, 1000, 3, 7);
  const DeviceArray out(DType::f16, std::vector<double>(23, 2), 1);
  AtomicLaunch launch = problem.launch(rewritable("plain_f16"), out);
  launch.out = out.data<f16>() + 1;
  launch.run();
  std::vector<double> expected(23, 2);
  for (std::size_t i = 0; i < problem.reference.size(); ++i) expected[i + 1] += problem.reference[i];
  BOOST_TEST(relative_error(out.values(), expected) <= 2 * tolerance(DType::f16));
  BOOST_TEST((out.values().front() == 2 && out.values().back() == 2));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
