// What detshim doctor makes of the fake driver's answers. tests/gpu/process_test.cpp runs it on a real one.
#include "base/architectures.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

Output doctor(const std::string& settings, int status, const std::string& command = DETSHIM_COMMAND) {
  const Output output = run_on_fakes(quoted(command) + " doctor", "LD_PRELOAD= " + settings);
  BOOST_TEST(output.status == status, output.out << output.err);
  return output;
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_self_test_takes_a_redirect_and_a_rewrite_whatever_the_settings) {
  const Output output = doctor("DETSHIM_MODE=off DETSHIM_DISABLE=tf,rewrite", 0);
  for (const char* part : {"ok      GPU 0: Fake GPU, sm_90", "cuLaunchKernel self_test_sum", "detshim_flush",
                           "a kernel with a signature, with detshim: 1 distinct", "ok      self-test"})
    CHECK_HAS(output.out, part);
}

BOOST_AUTO_TEST_CASE(the_self_test_fails_on_varying_or_wrong_sums) {
  CHECK_HAS(doctor("FAKE_NOISE=1", 1).err, "the results differ");
  CHECK_HAS(doctor("FAKE_NOISE=1000", 1).err, "the GPU gave");
}

BOOST_AUTO_TEST_CASE(without_a_gpu_the_self_test_is_skipped_and_not_passed) {
  const Output output = doctor("FAKE_GPUS=0", 0);
  CHECK_HAS(output.out, "skipped self-test: no GPU is visible");
  CHECK_LACKS(output.out, "ok      self-test");
}

BOOST_AUTO_TEST_CASE(doctor_names_a_gpu_that_the_build_has_no_code_for) {
  CHECK_HAS(doctor("FAKE_GPUS=3", 1).out, "FAILED  GPU 2: Fake GPU: " + no_code_for(70));
  CHECK_HAS(doctor("FAKE_NO_BINARY=1", 1).err, no_code_for(90));
}

BOOST_AUTO_TEST_CASE(without_code_for_the_gpu_only_a_job_that_needs_no_remedy_is_deterministic) {
  for (const std::string& steps : {kLaunch, kRewritable + kLaunch}) {
    const Output output = probe(kContext + steps, "FAKE_NO_BINARY=1");
    CHECK_HAS(output.err, no_code_for(90));
    CHECK_HAS(output.err, "runs can differ");
    CHECK_LACKS(output.out, "cuLaunchKernel detshim_");
    probe(kContext + steps, "FAKE_NO_BINARY=1 DETSHIM_MODE=strict", 86);
  }
  const TemporaryFolder folder;
  const std::string code = folder.write("plain.ptx", ".version 8.0\n.entry plain() { ret; }");
  CHECK_HAS(probe(kContext + "load " + code + " name plain " + kLaunch, "FAKE_NO_BINARY=1").err,
            "every kernel was deterministic");
}

BOOST_AUTO_TEST_CASE(doctor_names_each_fault) {
  const Output output =
      doctor("FAKE_VERSION=12020 DETSHIM_MDOE=fix DETSHIM_DB=/no/such.toml DETSHIM_LOCK=/no/lock", 1);
  for (const char* part :
       {"FAILED  driver: the NVIDIA driver is for CUDA 12.2", "FAILED  settings: DETSHIM_MDOE",
        "FAILED  database: /no/such.toml", "FAILED  lock file: /no/lock"})
    CHECK_HAS(output.out, part);
  const TemporaryFolder folder;
  const std::string alone = folder.path() + "/detshim";
  std::filesystem::copy(DETSHIM_COMMAND, alone);
  CHECK_HAS(doctor("", 1, alone).out, "FAILED  library: libdetshim.so is neither in");
  folder.write("libdetshim.so", "not a library");
  CHECK_HAS(doctor("", 1, alone).out, "FAILED  library: " + folder.path());
}

}  // namespace detshim::test
