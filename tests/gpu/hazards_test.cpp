// The programs of hazards.cu are right without detshim and with it.
#include <boost/test/unit_test.hpp>

#include "tests/support/atomic_kernels.h"

namespace detshim::test {
namespace {

// Returns the summary.
std::string check(const std::string& name, const std::string& settings = "",
                  const std::string& build = "plain") {
  const std::string command = settings + " " + quoted(DETSHIM_HAZARDS + build) + " " + name;
  BOOST_TEST_INFO_SCOPE(command);
  BOOST_TEST(run(command).out == "right\n");
  const Output output = run(preloaded() + "DETSHIM_CACHE=off " + command);
  BOOST_TEST(output.out == "right\n", output.err);
  return output.err;
}

boost::test_tools::assertion_result can_run(boost::unit_test::test_unit_id) { return has_sm_90(); }

const std::string kFixed = "every kernel was deterministic";

}  // namespace

BOOST_AUTO_TEST_SUITE(hazards, *boost::unit_test::precondition(&can_run))

BOOST_AUTO_TEST_CASE(only_the_code_that_would_have_run_is_rewritten) {
  CHECK_HAS(check("target", "ADDEND=2"), kFixed);
  CHECK_HAS(check("target", "ADDEND=3", "with_own_ptx"), kFixed);
  CHECK_HAS(check("target", "ADDEND=3", "with_other_ptx"), kFixed);
  CHECK_HAS(check("target", "ADDEND=1", "from_older_ptx"), "made from PTX for another architecture");
}

BOOST_AUTO_TEST_CASE(clusters_cooperative_launches_and_listed_graphs_keep_their_shapes) {
  for (const char* name : {"cluster", "cooperative_graph", "graph_listing"}) CHECK_HAS(check(name), kFixed);
}

BOOST_AUTO_TEST_CASE(a_shared_read_beside_adds_is_named_only_if_it_meets_them) {
  CHECK_HAS(check("shared_table"), kFixed);
  CHECK_HAS(check("shared_race"), "other threads may still have been adding to");
}

BOOST_AUTO_TEST_CASE(no_load_waits_for_work_that_waits_for_the_program) {
  for (const char* loading : {"CUDA_MODULE_LOADING=LAZY", "CUDA_MODULE_LOADING=EAGER"})
    CHECK_HAS(check("first_launch_beside_waiter", loading), kFixed);
  for (const char* name : {"first_launch_beside_waiting_stream", "first_launch_beside_host_function"}) {
    const std::string summary = check(name);
    CHECK_HAS(summary, "cannot be loaded while the GPU is busy");
    CHECK_HAS(summary, "rewritten        1");
  }
}

BOOST_AUTO_TEST_CASE(a_hunt_passes_over_kernels_that_wait_for_each_other) {
  const Output output =
      run(quoted(DETSHIM_COMMAND) + " hunt -- " + quoted(DETSHIM_HAZARDS "plain") + " waiting_kernels");
  CHECK_HAS(output.err, "right");
  CHECK_HAS(output.out, "did not end by itself");
  CHECK_HAS(output.out, "Replayed: 1 of");
}

BOOST_AUTO_TEST_CASE(verification_keeps_another_streams_writes) {
  CHECK_HAS(check("second_writer", "DETSHIM_VERIFY=1"), "verified        50");
}

BOOST_AUTO_TEST_CASE(an_order_without_a_float_atomic_is_named_and_a_work_queue_is_not) {
  for (const auto& [name, says] : {std::pair{"slots", "hands out its slots"},
                                   {"lock", "under a lock"},
                                   {"reduce_by_key", "by look-back"},
                                   {"scan_by_key", "by look-back"},
                                   {"scan", "by look-back"},
                                   {"queue", ""}}) {
    BOOST_TEST_INFO_SCOPE(name);
    const std::string command = quoted(DETSHIM_ARRIVAL_ORDER) + " " + name;
    const bool is_harmless = *says == '\0';
    const Output baseline = run("sh -c " + quoted("for run in 1 2 3 4; do " + command + " || exit; done"));
    BOOST_TEST(baseline.status == 0);
    BOOST_TEST((distinct_lines(baseline.out).size() == 1) == is_harmless);
    const Output strict = run(preloaded() + "DETSHIM_MODE=strict " + command);
    BOOST_TEST((strict.status == 0) == is_harmless);
    CHECK_HAS(strict.err, is_harmless ? kFixed : says);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
