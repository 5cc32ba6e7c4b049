// A verdict holds for the code that runs, and bad news comes before the program can use a result.
#include "rewrite/accumulate/job.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

std::string failing(rewriter::Failure failure) {
  return kContext + kRewritable + kLaunch + "fail " + std::to_string(static_cast<int>(failure)) + " ";
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_way_of_waiting_stops_at_a_failure) {
  for (const std::string wait :
       {"call cuCtxSynchronize", "call cuCtxSynchronize_v2", "call cuStreamSynchronize", "call cuStreamQuery",
        "call cuEventSynchronize", "call cuEventQuery", "call cuEventElapsedTime", "call cuMemcpy",
        "call cuMemcpy2D_v2", "call cuMemFree_v2", "download bytes", "call-back cuLaunchHostFunc",
        "call-back cuStreamAddCallback"}) {
    const std::string steps = wait + " kill";
    const Output strict = probe(failing(rewriter::Failure::table_full) + steps, "DETSHIM_MODE=strict", 86);
    CHECK_HAS(strict.err, "did not fit in scratch");
    CHECK_LACKS(strict.out, "called back");
    CHECK_HAS(probe(failing(rewriter::Failure::missed_sum) + steps, "DETSHIM_LOG=quiet", 86).err,
              "the job stops here: the rewritten variant of NAME gave a wrong result");
  }
  CHECK_HAS(probe(failing(rewriter::Failure::table_full) + "call-back cuLaunchHostFunc").out, "called back");
}

BOOST_AUTO_TEST_CASE(a_kernel_that_has_raced_runs_as_it_is_from_then_on) {
  const Output output = probe(failing(rewriter::Failure::race) + "call cuCtxSynchronize " + kLaunch);
  CHECK_HAS(output.out, std::string("cuLaunchKernel ") + kRewritableSymbol);
  CHECK_HAS(output.err, "other threads may still have been adding to");
}

BOOST_AUTO_TEST_CASE(a_kernel_has_a_verdict_for_each_architecture) {
  const std::string steps =
      "load " + quoted(DETSHIM_TARGET_KERNELS ".generations") + " name adds_from_sm_90 ";
  const Output output = probe(kContext + steps + kLaunch + kContext + kLaunch + kLaunch, "FAKE_GPUS=2");
  CHECK_HAS(output.err, "NOT FIXED        1  adds_from_sm_90");
  CHECK_HAS(output.err, "clean            2");
  const Output reversed =
      probe(kContext + kContext + steps + kLaunch + kLaunch + kContext + kLaunch, "FAKE_GPUS=2");
  CHECK_HAS(reversed.err, "NOT FIXED        1  adds_from_sm_90");
}

BOOST_AUTO_TEST_CASE(a_clean_verdict_goes_with_its_library) {
  const std::string clean =
      "load " + quoted(DETSHIM_TARGET_KERNELS ".generations") + " name copies " + kLaunch + kLaunch;
  const Output output = probe(kContext + clean + "enter-and-close " + fake("libuser12.so") +
                              " name adds_from_sm_90 " + kLaunch);
  CHECK_HAS(output.err, "NOT FIXED        1  adds_from_sm_90");
}

BOOST_AUTO_TEST_CASE(an_unload_keeps_the_verdicts_of_other_images) {
  const std::string err =
      probe(kContext + kRewritable + kLaunch + "call cuModuleUnload " + kLaunch, "DETSHIM_LOG=debug").err;
  CHECK_HAS(err, "rewritten        2");
  BOOST_TEST(err.find("kernel [rewritten]") == err.rfind("kernel [rewritten]"));
}

// 8K of scratch holds one launch's needs, and not two.
BOOST_AUTO_TEST_CASE(branches_of_one_capture_do_not_share_scratch) {
  const std::string captured = "stream " + std::to_string(kCapturingStream) + " " + kLaunch;
  CHECK_HAS(
      probe(kContext + captured + "call cuStreamUpdateCaptureDependencies " + captured, "DETSHIM_SCRATCH=8K")
          .out,
      "tree_walk");
}

BOOST_AUTO_TEST_CASE(nothing_is_verified_beside_a_writer_that_cannot_be_kept_out) {
  const Output output = probe(kContext + "call cuIpcGetMemHandle " + kLaunch, "DETSHIM_VERIFY=1");
  CHECK_HAS(output.err, "not verified because the process shares GPU memory with another");
  CHECK_LACKS(output.out, kSegmentSumSymbol);
}

BOOST_AUTO_TEST_CASE(a_load_does_not_wait_for_ever) {
  const Output output =
      probe(kContext + "call cuStreamWaitValue32 " + kRewritable + kLaunch + kLaunch, "FAKE_STUCK=1");
  CHECK_HAS(output.err,
            "NOT FIXED        2  NAME: its rewritten variant cannot be loaded while the GPU is busy");
}

BOOST_AUTO_TEST_CASE(a_redirect_on_another_release_must_first_agree_with_the_original) {
  const auto launch_from = [](const std::string& release, const std::string& steps) {
    const TemporaryFolder site;
    for (const std::string& folder : {std::string("/tensorflow"), "/" + release + ".dist-info"})
      std::filesystem::create_directory(site.path() + folder);
    const std::string library = site.path() + "/tensorflow/libframework.so";
    std::filesystem::copy(fake("libuser12.so"), library);
    return probe(kContext + steps + "enter " + library).err;
  };
  CHECK_LACKS(launch_from("tensorflow-2.22.1", ""), "verified");
  CHECK_HAS(launch_from("tensorflow-2.2.0", ""), "verified         1");
  CHECK_HAS(launch_from("tensorflow_io-2.22.0", ""), "verified         1");
  CHECK_HAS(launch_from("tensorflow-2.23.0", "call cuStreamBeginCapture_v2 "), "does not list this release");
}

BOOST_AUTO_TEST_CASE(a_pass_entry_hides_no_float_atomic_of_a_release_that_it_does_not_list) {
  const auto summary_on = [](const std::string& release, const std::string& kernel) {
    const TemporaryFolder site;
    for (const std::string& folder : {std::string("/acme"), "/" + release + ".dist-info"})
      std::filesystem::create_directory(site.path() + folder);
    const std::string library = site.path() + "/acme/libacme.so";
    std::filesystem::copy(fake("libuser12.so"), library);
    const std::string entry =
        site.write("a.toml",
                   "format = 1\n[[signature]]\nid = 'a'\ndescription = 'fine'\npattern = '*'\n"
                   "remedy = 'pass'\nverified = ['acme 1.9-1.12']");
    return probe(kContext + "load " DETSHIM_SCAN_FIXTURE ".cubin name " + kernel + " enter " + library,
                 "DETSHIM_DB=" + entry)
        .err;
  };
  for (const std::string release : {"acme-1.9.0", "acme_gpu-1.10.2", "acme-1.12.0+cu130"})
    CHECK_HAS(summary_on(release, "nondeterministic_f32"), "vouched          1  a: fine");
  for (const std::string release : {"acme-1.8.0", "acme-1.13.0", "acme-2.10.0"}) {
    CHECK_HAS(summary_on(release, "nondeterministic_f32"), "NOT FIXED        1  nondeterministic_f32");
    CHECK_HAS(summary_on(release, "suspect_lock"), "vouched          1  a: fine");
  }
}

}  // namespace detshim::test
