// Large launches of kernels with a thread for each value, whose warps the rewriter groups.
#include <boost/test/unit_test.hpp>

#include "tests/support/atomic_kernels.h"

namespace detshim::test {
namespace {

constexpr unsigned kGrouped = 128;
constexpr unsigned kPlain = 96;  // only a power of two can be grouped

AtomicLaunch direct(const AtomicProblem& problem, const std::string& name, const DeviceArray& out,
                    unsigned threads, const char* form = "fatbin") {
  AtomicLaunch launch = problem.launch(function_in(atomic_module(form), name), out);
  launch.threads = threads;
  launch.blocks = problem.rows * problem.width / threads + 1;
  return launch;
}

DeviceArray launch_as(const AtomicProblem& problem, const std::string& name, unsigned threads,
                      const char* form = "fatbin") {
  DeviceArray out = problem.zeros();
  direct(problem, name, out, threads, form).run();
  return out;
}

CUgraphNode add_node(CUgraph graph, AtomicLaunch launch) {
  CUgraphNode added = nullptr;
  const CUDA_KERNEL_NODE_PARAMS node = launch.node();
  DETSHIM_CU(cuGraphAddKernelNode)(&added, graph, nullptr, 0, &node);
  return added;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(grouping)

BOOST_AUTO_TEST_CASE(every_form_gives_the_bits_of_a_plain_launch) {
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    for (const auto& [rows, width, segments] :
         {std::array{5001, 128, 700}, {5001, 128, 2}, {6001, 132, 4000}, {20'001, 100, 3000}}) {
      const AtomicProblem problem(dtype, rows, width, segments);
      for (const char* name : {"direct_f16", "direct_f32", "direct_f64", "direct_pairs_bf16",
                               "direct_vectors_f32", "direct_twice_f32", "direct_swap_f32"}) {
        if (type_of_kernel(name) != dtype) continue;
        BOOST_TEST_INFO_SCOPE(name << ", " << rows << " x " << width << " into " << segments);
        const DeviceArray plain = launch_as(problem, name, kPlain);
        BOOST_TEST(distinct_results(6, [&] { return launch_as(problem, name, kGrouped, "cubin").bits(); }) >
                   1);
        BOOST_TEST(relative_error(plain.values(), problem.reference) <= tolerance(dtype));
        for (const unsigned threads : {32U, kGrouped, 1024U})
          BOOST_TEST((launch_as(problem, name, threads).bits() == plain.bits()), threads);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_launch_with_more_groups_than_the_gpu_has_warps_runs_each_once) {
  for (const int segments : {3, 9000}) {
    const AtomicProblem problem(DType::f32, 100'001, 128, segments);
    const DeviceArray plain = launch_as(problem, "direct_f32", kPlain);
    BOOST_TEST(relative_error(plain.values(), problem.reference) <= tolerance(DType::f32));
    for (const char* name : {"direct_f32", "direct_vectors_f32"}) {
      for (const unsigned threads : {32U, kGrouped, 1024U})
        BOOST_TEST((launch_as(problem, name, threads).bits() == plain.bits()), name << ", " << threads);
    }
  }
}

BOOST_AUTO_TEST_CASE(held_sums_are_exact_and_keep_infinities) {
  constexpr int kRows = 20'000;
  // A warp of the second kernel has a whole page, and stores it if it comes first.
  for (const auto& [name, width] : {std::pair("direct_f32", 32), {"direct_vectors_f32", 128}}) {
    std::vector<double> values = random_values(DType::f32, std::size_t{kRows} * width, 3);
    for (int i = 0; i < std::ssize(values); ++i) values[i] = std::ldexp(values[i], i * 7 % 201 - 100);
    values[5] = values[width + 6] = INFINITY;
    values[7] = NAN;
    for (const int segments : {50, 30'000}) {
      const AtomicProblem problem(DType::f32, width, segments, AtomicProblem::random_ids(kRows, segments),
                                  values);
      BOOST_TEST(
          (launch_as(problem, name, kGrouped).bits() == launch_as(problem, "direct_f32", kPlain).bits()),
          name << " into " << segments);
    }
  }
}

BOOST_AUTO_TEST_CASE(nodes_run_side_by_side_again_and_again_and_read_back_as_they_were_made) {
  constexpr int kRuns = 5;
  const AtomicProblem problem(DType::f32, 10'000, 128, 3000);
  const std::array outputs{problem.zeros(), problem.zeros(), problem.zeros()};
  const AtomicLaunch first = direct(problem, "direct_f32", outputs[0], kGrouped);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  ok(cudaGraphCreate(&graph, 0));
  CUgraphNode node = add_node(graph, first);
  add_node(graph, direct(problem, "direct_vectors_f32", outputs[1], kGrouped));
  ok(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < kRuns; ++i) {
    ok(cudaGraphLaunch(executable, nullptr));
    direct(problem, "direct_f32", outputs[2], kPlain).run();
  }
  BOOST_TEST((outputs[0].bits() == outputs[2].bits() && outputs[1].bits() == outputs[2].bits()));

  CUDA_KERNEL_NODE_PARAMS read{};
  DETSHIM_CU(cuGraphKernelNodeGetParams)(node, &read);
  BOOST_TEST((read.func == first.function && read.gridDimX == first.blocks));
  // The driver's own picture shows that another grid runs.
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/graph.dot";
  ok(cudaGraphDebugDotPrint(graph, path.c_str(), cudaGraphDebugDotFlagsKernelNodeParams));
  CHECK_HAS(read_file(path), ",128,2048");
  BOOST_TEST(!has(read_file(path), std::to_string(first.blocks) + ",128,2048"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
