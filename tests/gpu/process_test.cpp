// Whole programs on the GPU, with and without the preload.
#include <boost/test/unit_test.hpp>

#include "tests/support/process.h"

namespace detshim::test {

BOOST_AUTO_TEST_CASE(each_cuda_runtime_static_and_shared) {
  for (const auto& entry : std::filesystem::directory_iterator(DETSHIM_RUNTIME_PROBES)) {
    const std::string command = quoted(entry.path()) + " " + quoted(DETSHIM_PROBE_IMAGE);
    const Output baseline = run(command);
    const Output fixed = run(preloaded() + command);
    BOOST_TEST_MESSAGE(entry.path().filename() << ": " << fixed.out.substr(0, fixed.out.find('\n')));
    BOOST_TEST_INFO_SCOPE(command << "\n" << fixed.out << fixed.err);
    BOOST_TEST((baseline.status == 0 && fixed.status == 0));
    BOOST_TEST(distinct_lines(baseline.out).size() > 1);
    BOOST_TEST(distinct_lines(fixed.out).size() == 1);
    BOOST_TEST((has(fixed.err, "5 launches seen") && has(fixed.err, "5  tf.unsorted_segment")));
    BOOST_TEST(!has(fixed.err, "NOT FIXED"));
  }
}

BOOST_AUTO_TEST_CASE(the_bundled_example_gives_one_hash_whatever_the_scratch) {
  const std::string example = quoted(DETSHIM_EXAMPLE);
  const Output fixed = run(preloaded() + example);
  const Output starved = run(preloaded() + "DETSHIM_SCRATCH=1M " + example);
  BOOST_TEST(run(example).out != run(example).out);
  BOOST_TEST(std::stod(fixed.out.substr(fixed.out.find("error") + 5)) < 1e-2);
  BOOST_TEST(starved.out == fixed.out);
  BOOST_TEST((has(starved.err, "short of scratch") && !has(fixed.err, "short of scratch")));
}

BOOST_AUTO_TEST_CASE(doctors_self_test_passes_and_its_control_varies) {
  const Output output = run(quoted(DETSHIM_COMMAND) + " doctor");
  BOOST_TEST(output.status == 0, output.out << output.err);
  CHECK_HAS(output.out, "ok      self-test");
  CHECK_LACKS(output.out, "without detshim: 1 distinct");
}

BOOST_AUTO_TEST_CASE(the_patchers_self_test_passes_and_is_remembered) {
  const TemporaryFolder cache;
  const std::string doctor = "DETSHIM_CACHE=" + cache.path() + " " + quoted(DETSHIM_COMMAND) + " doctor";
  const Output output = run(doctor);
  BOOST_TEST(output.status == 0, output.out << output.err);
  CHECK_HAS(output.out, "ok      patcher on GPU 0: its self-test passed");
  BOOST_TEST(!std::filesystem::is_empty(cache.path()));
  // The control: the kernels as they are do not give these sums.
  CHECK_HAS(run(quoted(DETSHIM_COMMAND) + " doctor --patch-test=0").err, "gave a wrong sum");
}

}  // namespace detshim::test
