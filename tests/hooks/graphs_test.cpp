// Kernel nodes that a program sets by hand.
#include "interpose/binding/hooks.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

const std::string kAdd = "call cuGraphAddKernelNode_v2 ";
const std::string kSet = "call cuGraphKernelNodeSetParams_v2 ";
const std::string kRunGraph = "instantiate run-graph ";
const std::string kSmall = "rows 4096 width 256 ";
const std::string kOriginal = kSegmentSumSymbol;
const std::string kSortedSum =
    "graph runs: detshim_sort_by_counting detshim_tree_sum_f32_f32_packed detshim_marker\n";

}  // namespace

BOOST_AUTO_TEST_CASE(every_way_to_set_a_node_redirects_it) {
  int checked = 0;
  for (const HookInfo& hook : kHooks) {
    const bool adds = hook.base_name.starts_with("cuGraphAdd") && hook.base_name.ends_with("Node");
    if (has(hook.symbol, "ChildGraph") || (!adds && !hook.base_name.ends_with("SetParams"))) continue;
    const std::string call = "route cuGetProcAddress_v2 call " + std::string(hook.symbol) + " route dlsym ";
    const std::string steps = adds                       ? call + kRunGraph
                              : has(hook.symbol, "Exec") ? kAdd + "instantiate " + kSmall + call + "run-graph"
                                                         : kAdd + kSmall + call + kRunGraph;
    const Output output = probe(kContext + steps, "DETSHIM_MODE=strict");
    CHECK_HAS(output.out, adds ? kSortedSum
                               : "graph runs: detshim_sort_and_sum_f32_packed detshim_zero detshim_marker\n");
    CHECK_HAS(output.err, std::string("redirected       ") + (adds ? "1" : "2"));
    CHECK_HAS(probe(kContext + steps, "DETSHIM_MODE=audit").out, "graph runs: " + kOriginal + "\n");
    ++checked;
  }
  BOOST_TEST(checked == 12);
}

BOOST_AUTO_TEST_CASE(the_program_sees_the_graph_that_it_made) {
  const std::string steps = kContext + kAdd + "width 256 " + kAdd + "show-graph width 128 " + kSet +
                            "show-graph call cuGraphDestroyNode show-graph";
  const std::string expected = probe(steps, "LD_PRELOAD=").out;
  const std::string actual = probe(steps).out;
  for (const std::string& line : distinct_lines(expected)) CHECK_HAS(actual, line + "\n");
  CHECK_HAS(expected, "graph shows: " + kOriginal + "(65536) " + kOriginal + "(128)\n");
}

BOOST_AUTO_TEST_CASE(a_rewritten_node_is_two_and_shows_as_one) {
  const Output output =
      probe(kContext + kRewritable + kAdd + kSet + "show-graph " + kRunGraph, "DETSHIM_MODE=strict");
  CHECK_HAS(output.out, "graph shows: NAME(65536)\n");
  CHECK_HAS(output.out, "graph runs: detshim_rewritten_NAME detshim_flush\n");
}

BOOST_AUTO_TEST_CASE(a_disabled_node_runs_nothing) {
  CHECK_HAS(probe(kContext + kAdd + "instantiate call cuGraphNodeSetEnabled run-graph").out, "graph runs:\n");
}

BOOST_AUTO_TEST_CASE(a_plan_that_is_too_long_for_its_node_does_without_scratch) {
  CHECK_HAS(
      probe(kContext + kSmall + kAdd + "rows 8 width 65536 " + kSet + kRunGraph, "DETSHIM_MODE=strict").out,
      "graph runs: detshim_tree_walk_sum_f32 detshim_marker\n");
}

BOOST_AUTO_TEST_CASE(a_node_can_go_to_the_original_and_back) {
  const Output output = probe(kContext + kAdd + "rows -1 " + kSet + kRunGraph + "rows 8 " + kSet + kRunGraph);
  CHECK_HAS(output.out, "graph runs: " + kOriginal + " detshim_zero detshim_marker\n");
  CHECK_HAS(output.out, kSortedSum);
  CHECK_HAS(output.err, "NOT FIXED        1  tf.unsorted_segment");
}

BOOST_AUTO_TEST_CASE(a_node_that_cannot_take_a_plan_is_named) {
  const Output other = probe(kContext + "name other " + kAdd + "call cuModuleUnload name " + kOriginal + " " +
                             kSet + kRunGraph);
  CHECK_HAS(other.out, "graph runs: " + kOriginal + "\n");
  CHECK_HAS(other.err, "made for another kernel");
  const Output cooperative =
      probe(kContext + kAdd + "attribute 2 call cuGraphKernelNodeSetAttribute " + kSet + kRunGraph);
  CHECK_HAS(cooperative.out, "attribute of " + kOriginal);
  CHECK_HAS(cooperative.out, "graph runs: " + kOriginal + " detshim_zero detshim_marker\n");
  CHECK_HAS(cooperative.err, "is cooperative or has clusters");
}

}  // namespace detshim::test
