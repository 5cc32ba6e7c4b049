// What becomes of a launch.
#include "tests/hooks/fake_driver.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

void check_runs_unfixed(const Output& output, const std::string& reason) {
  CHECK_HAS(output.out, kSegmentSumSymbol);
  CHECK_LACKS(output.out, "detshim_");
  CHECK_HAS(output.err, "warning: not fixed");
  CHECK_HAS(output.err, "NOT FIXED");
  CHECK_HAS(output.err, reason);
  CHECK_LACKS(output.err, "redirected");
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_cukernel_and_an_extra_buffer_are_redirected) {
  CHECK_HAS(probe(kContext + "cukernel " + kLaunch).out, "detshim_sort_by_counting");
  CHECK_HAS(probe(kContext + "extra 48 " + kLaunch).out, "detshim_sort_by_counting");
  for (const std::string hint : {"8", "16", "17", "18"})
    CHECK_HAS(probe(kContext + "attribute " + hint + " call cuLaunchKernelEx").out,
              "detshim_sort_by_counting");
}

BOOST_AUTO_TEST_CASE(what_cannot_be_replaced_runs_as_it_is_and_is_reported) {
  check_runs_unfixed(probe(kContext + "other-layout " + kLaunch), "sizes are [4, 8, 8, 8, 8, 8]");
  check_runs_unfixed(probe(kContext + "extra 40 " + kLaunch), "cut short");
  check_runs_unfixed(probe(kContext + "rows -1 " + kLaunch), "'rows' is negative");
  check_runs_unfixed(probe(kContext + "attribute 7 call cuLaunchKernelEx"), "attribute 7");
  check_runs_unfixed(probe(kContext + kLaunch, "FAKE_FAIL=cuModuleLoadData"),
                     "could not load detshim's kernels");
  check_runs_unfixed(probe(kContext + kLaunch, "FAKE_FAIL='cuFuncGetParamInfo?'"), "CUDA 12.4 or later");
}

BOOST_AUTO_TEST_CASE(a_failure_half_way_is_an_error_and_the_original_does_not_run) {
  const Output output = probe(kContext + kLaunch, "FAKE_FAIL=detshim_tree_sum_f32_f32_packed");
  CHECK_HAS(output.out, "detshim_sort_by_counting on 0\nstatus 2\n");
  CHECK_HAS(output.err, "error: cuLaunchKernel failed: could not launch a replacement kernel");
}

BOOST_AUTO_TEST_CASE(a_handle_that_changed_unseen_is_not_redirected) {
  CHECK_HAS(probe(kContext + kLaunch + "name other " + kLaunch).out, "cuLaunchKernel other");
}

BOOST_AUTO_TEST_CASE(threads_lose_no_launch) {
  const Output output = probe(kContext + "threads", "FAKE_QUIET=1");
  CHECK_HAS(output.err, "4000 launches seen");
  CHECK_HAS(output.err, "4000  tf.unsorted_segment");
}

BOOST_AUTO_TEST_CASE(scratch_is_whatever_the_gpu_can_give_up_to_the_cap) {
  CHECK_HAS(probe(kContext).out, "cuMemAlloc 50331648\n");
  const Output none = probe(kContext + kLaunch, "DETSHIM_SCRATCH=0");
  CHECK_LACKS(none.out, "cuMemAlloc");
  CHECK_HAS(none.out, "detshim_tree_walk");
  CHECK_HAS(none.err, "slowed");
}

BOOST_AUTO_TEST_CASE(a_small_sum_takes_one_launch_and_no_scratch) {
  const Output output = probe(kContext + "rows 4096 width 256 " + kLaunch, "DETSHIM_SCRATCH=0");
  CHECK_HAS(output.out, "status 0\ncuLaunchKernel detshim_sort_and_sum_f32_packed on 0\nstatus 0\n");
  CHECK_LACKS(output.err, "slowed");
}

// 8K of scratch holds one launch's needs, and not two.
BOOST_AUTO_TEST_CASE(scratch_in_use_goes_to_its_own_stream_only) {
  const std::string stuck = "stream " + std::to_string(kStuckStream) + " " + kLaunch;
  const std::string other = "stream 0x50 " + kLaunch;
  CHECK_LACKS(probe(kContext + other + stuck + stuck, "DETSHIM_SCRATCH=8K").out, "tree_walk");
  CHECK_HAS(probe(kContext + stuck + other, "DETSHIM_SCRATCH=8K").out, "tree_walk_sum_f32 on 0x50");
  CHECK_LACKS(probe(kContext + stuck + other, "DETSHIM_SCRATCH=16K").out, "tree_walk");
}

BOOST_AUTO_TEST_CASE(a_graph_keeps_its_scratch_until_it_is_destroyed_and_capture_is_not_broken) {
  const std::string captured = "stream " + std::to_string(kCapturingStream) + " " + kLaunch;
  const Output output = probe(kContext + "stream 0x40 " + kLaunch + captured + captured + "stream 0x50 " +
                                  kLaunch + "call cuGraphDestroy stream 0x60 " + kLaunch,
                              "DETSHIM_SCRATCH=8K");
  CHECK_HAS(output.out, "cuGraphRetainUserObject\ncuLaunchKernel detshim_sort_by_counting on 0x100");
  CHECK_LACKS(output.out, "tree_walk_sum_f32 on 0x100");
  CHECK_HAS(output.out, "tree_walk_sum_f32 on 0x50");
  CHECK_HAS(output.out, "sort_by_counting on 0x60");
  CHECK_LACKS(output.out, "unsafe");
}

BOOST_AUTO_TEST_CASE(off_changes_nothing_and_says_nothing) {
  for (const std::string route : {"route export ", "route dlsym "}) {
    const Output output = probe(route + kContext + kLaunch, "DETSHIM_MODE=off");
    BOOST_TEST(output.out == probe(kContext + kLaunch, "LD_PRELOAD=").out);
    BOOST_TEST(output.err == "");
  }
}

BOOST_AUTO_TEST_CASE(a_disabled_signature_is_left_alone_and_listed) {
  const Output output = probe(kContext + kLaunch, "DETSHIM_DISABLE=tf.unsorted_segment,tf.typo");
  CHECK_HAS(output.out, kSegmentSumSymbol);
  CHECK_HAS(output.err, "disabled         1  tf.unsorted_segment.real");
  CHECK_HAS(output.err, "DETSHIM_DISABLE: no id is or starts with 'tf.typo'");
}

BOOST_AUTO_TEST_CASE(log_levels) {
  BOOST_TEST(probe(kContext + "other-layout " + kLaunch, "DETSHIM_LOG=quiet").err == "");
  CHECK_HAS(probe(kContext + kLaunch, "DETSHIM_LOG=debug").err, "UnsortedSegmentCustomKernel<float, long");
}

BOOST_AUTO_TEST_CASE(bad_settings_are_named_and_the_job_is_still_fixed) {
  const Output output =
      probe(kContext + kLaunch, "DETSHIM_LOG=quiet DETSHIM_MODE=fast DETSHIM_DB=/no/such.toml");
  CHECK_HAS(output.out, "detshim_sort_by_counting");
  CHECK_HAS(output.err, "DETSHIM_MODE=fast is not one of");
  CHECK_HAS(output.err, "/no/such.toml: No such file");
}

BOOST_AUTO_TEST_CASE(a_users_signature_redirects_their_kernel) {
  const Output output =
      probe(kContext + "name my_scatter_add " + kLaunch, "DETSHIM_DB=" + quoted(DETSHIM_FORMAT_1_FILE));
  CHECK_HAS(output.out, "detshim_sort_by_counting");
  CHECK_HAS(output.err, "redirected       1  mine.scatter_add");
}

}  // namespace detshim::test
