// When the driver, the GPU's memory or the disk fails, the job gets the right result or a clear error.
#include <cuda.h>

#include <algorithm>

#include "formats/settings.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

std::vector<std::string> launched(const Output& output) {
  std::vector<std::string> kernels;
  std::istringstream lines(output.out);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("cuLaunchKernel")) kernels.push_back(split(line, " ").at(1));
  }
  return kernels;
}

// Fails each of detshim's driver calls in turn, up to and in a launch of `original`.
void fail_each_call(const std::string& steps, const std::string& original) {
  const std::vector<std::string> whole = launched(probe(steps));
  const std::vector<std::string> without_scratch{"detshim_tree_walk_sum_f32"};
  BOOST_TEST_REQUIRE(whole.size() == 2);
  std::array<int, 3> endings{};
  for (int call = 1;; ++call) {
    const Output output = probe(steps, "FAKE_FAIL_AT=" + std::to_string(call));
    if (!has(output.out, "failing")) break;
    BOOST_TEST_INFO_SCOPE("call " << call << ":\n" << output.out << output.err);
    const auto kernels = launched(output);
    if (!output.out.ends_with("status 0\n")) {
      ++endings[0];
      BOOST_TEST(std::ranges::count(kernels, original) == 0);
      CHECK_HAS(output.err, "error: cuLaunchKernel failed: could not");
      CHECK_HAS(output.err, "runs can differ");
    } else if (kernels == std::vector{original}) {
      ++endings[1];
      CHECK_HAS(output.err, "warning:");
      CHECK_HAS(output.err, "runs can differ");
    } else {
      ++endings[2];
      BOOST_TEST((kernels == whole || kernels == without_scratch));
    }
  }
  BOOST_TEST(std::ranges::min(endings) > 0);
}

}  // namespace

BOOST_AUTO_TEST_CASE(no_failing_driver_call_leaves_half_a_redirect_unsaid) {
  fail_each_call(kContext + kLaunch, kSegmentSumSymbol);
  fail_each_call(kContext + "stream " + std::to_string(kCapturingStream) + " " + kLaunch, kSegmentSumSymbol);
}

BOOST_AUTO_TEST_CASE(no_failing_driver_call_leaves_half_a_rewrite_unsaid) {
  fail_each_call(kContext + kRewritable + kLaunch, kRewritableSymbol);
}

BOOST_AUTO_TEST_CASE(strict_mode_does_not_rely_on_the_program_checking_a_launch) {
  const Output output =
      probe(kContext + kLaunch, "DETSHIM_MODE=strict FAKE_FAIL=detshim_tree_sum_f32_f32_packed", 86);
  CHECK_HAS(output.err, "its launch failed");
}

BOOST_AUTO_TEST_CASE(a_full_gpu_slows_a_redirect_and_declines_a_rewrite) {
  const Output output = probe(kContext + kLaunch + kRewritable + kLaunch, "FAKE_MEMORY=0");
  BOOST_TEST((launched(output) == std::vector<std::string>{"detshim_tree_walk_sum_f32", kRewritableSymbol}));
  CHECK_HAS(output.err, "slowed");
  CHECK_HAS(output.err, "there is no scratch for its sums");
}

BOOST_AUTO_TEST_CASE(an_old_driver_is_named_and_the_job_runs_as_it_is) {
  const Output output = probe(kContext + kLaunch, "FAKE_VERSION=12020");
  BOOST_TEST((launched(output) == std::vector<std::string>{kSegmentSumSymbol}));
  CHECK_HAS(output.err,
            "the NVIDIA driver is for CUDA 12.2, and this build of detshim needs one for CUDA 12.4 or later");
  const std::string refused = probe(kContext + kLaunch, "FAKE_VERSION=12040 FAKE_FAIL=cuModuleLoadData").err;
  CHECK_HAS(refused, CUDA_VERSION >= 13000 ? "is for CUDA 12.4, and this build" : "could not load");
}

BOOST_AUTO_TEST_CASE(a_full_or_read_only_folder_costs_the_report_and_nothing_else,
                     *boost::unit_test::precondition([](auto) {
                       return run("unshare -rm true").status == 0;
                     })) {
  for (const auto& [mount, cause] :
       {std::pair("ro", "Read-only file system"), {"size=4k", "No space left on device"}}) {
    const TemporaryFolder folder;
    const std::string script =
        folder.write("job", std::string("mount -t tmpfs -o ") + mount +
                                " none disk && cd disk || exit\nyes >filler 2>&-\n" + quoted(fake("probe")) +
                                " " + kContext + kLaunch + kRewritable + kLaunch + "&& ls -A");
    std::filesystem::create_directory(folder.path() + "/disk");
    const Output output = run_on_fakes("env -C " + folder.path() + " unshare -rm sh " + script,
                                       "DETSHIM_MODE=strict DETSHIM_REPORT=r.json DETSHIM_CACHE=cache");
    BOOST_TEST(output.status == 0, output.err);
    CHECK_HAS(output.err, std::string("error: cannot write the report r.json: ") + cause);
    BOOST_TEST(output.err.find("cannot write") == output.err.rfind("cannot write"));
    CHECK_HAS(output.err, "every kernel was deterministic");
    CHECK_LACKS(output.out, ".r.json");
  }
}

}  // namespace detshim::test
