// Whose code is rewritten, and by which back end.
#include "base/text.h"
#include "rewrite/sass/clearance.h"
#include "rewrite/sass/patcher.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

struct WithoutPtx {
  WithoutPtx() {
    BOOST_REQUIRE(
        run(quoted(DETSHIM_PTXAS) + " -arch=sm_90 -o " + path + " " + quoted(DETSHIM_SELF_TEST_PTX)).status ==
        0);
    const std::string cubin = read_file(path);
    registers = sass::Patcher(cubin, kRewritableSymbol, ptx::Scope::unknown).emit(false).patched_registers;
  }

  // The fake driver is told what a real one would read from the cubin.
  static std::string patching(int loaded_registers) {
    return "FAKE_REGISTERS=" + std::to_string(loaded_registers);
  }

  TemporaryFolder folder;
  std::string path = folder.path() + "/kernel.cubin";
  std::string loaded = kContext + "load " + path + " name " + kRewritableSymbol + " ";
  int registers;
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(machine_code_is_patched_unless_that_is_disabled, WithoutPtx) {
  for (const std::string id : {"rewrite", "rewrite.patch"})
    CHECK_HAS(probe(loaded + kLaunch, patching(registers) + " DETSHIM_DISABLE=" + id).err,
              "NOT FIXED        1  NAME");
  const Output output = probe(loaded + kLaunch, "DETSHIM_MODE=strict " + patching(registers));
  CHECK_HAS(output.err, "rewritten        1  NAME");
  CHECK_HAS(output.out, "detshim_rewritten_NAME");
  CHECK_HAS(output.out, "detshim_flush");
  CHECK_LACKS(output.out, "cuLaunchKernel NAME");
}

BOOST_FIXTURE_TEST_CASE(a_launch_that_its_replacement_does_not_take_is_patched, WithoutPtx) {
  const std::string signature = folder.write("acme.toml", R"(format = 1
[[signature]]
id = "acme.sum"
description = "Acme's sum"
pattern = "NAME"
parameters = [8, 8, 8, 8, 8, 8]
remedy = "redirect"
replacement = "bias_grad"
grade = "gpu-to-gpu"
options = { dtype = "f32" }
arguments = { data = 4, out = 5, channels = 0, elements = 1 }
)");
  const auto launch = [&](const std::string& settings) {
    // With no channels there is nothing to do, and 7 do not divide the elements.
    return probe(loaded + "rows 0 " + kLaunch + "rows 7 " + kLaunch + kLaunch,
                 patching(registers) + " DETSHIM_DB=" + signature + " " + settings)
        .err;
  };
  const std::string summary = launch("DETSHIM_MODE=strict");
  CHECK_HAS(summary, "redirected       1  acme.sum");
  CHECK_HAS(summary, "rewritten        2  NAME");
  CHECK_HAS(launch("DETSHIM_DISABLE=rewrite"), "NOT FIXED        2  acme.sum");
}

BOOST_FIXTURE_TEST_CASE(a_patch_that_the_driver_loads_differently_does_not_run, WithoutPtx) {
  const Output output = probe(loaded + kLaunch, patching(registers - 8));
  CHECK_HAS(output.err, "NOT FIXED        1  NAME: the driver did not load it as it was patched");
  CHECK_LACKS(output.out, "detshim_rewritten_NAME");
}

BOOST_FIXTURE_TEST_CASE(jobs_follow_what_doctor_made_of_the_patcher, WithoutPtx) {
  const std::string cached = " DETSHIM_CACHE=" + folder.path() + "/cache ";
  const auto examine = [&](const std::string& settings) {
    return run_on_fakes(quoted(DETSHIM_COMMAND) + " doctor", "LD_PRELOAD= " + cached + settings);
  };
  CHECK_HAS(examine("DETSHIM_DISABLE=rewrite.patch").out, "skipped patcher on GPU 0: DETSHIM_DISABLE");

  const Output wrong = examine(patching(64) + " FAKE_TRIALS=7");
  BOOST_TEST(wrong.status == 1);
  CHECK_HAS(wrong.err, "trial_half for sm_90 gave a wrong sum");
  CHECK_HAS(wrong.out, "FAILED  patcher on GPU 0: its self-test failed: a sum was wrong");
  const std::string failure = "the patcher's self-test failed on Fake GPU: a sum was wrong";
  CHECK_HAS(probe(loaded + kLaunch, cached + patching(registers)).err, "cannot be rewritten: " + failure);
  CHECK_HAS(probe(loaded + kLaunch, cached + patching(registers) + " FAKE_VERSION=13010").err,
            "rewritten        1");

  // The sums are right, but not the patched kernels' own.
  CHECK_HAS(examine(patching(8) + " FAKE_TRIALS=1000").out,
            "its self-test failed: a patched kernel was refused");

  const Output right = examine(patching(64) + " FAKE_TRIALS=1000");
  BOOST_TEST(right.status == 0, right.err);
  CHECK_HAS(right.out, "detshim_rewritten_trial_spilling");
  CHECK_HAS(right.out, "ok      patcher on GPU 0: its self-test passed");
  CHECK_HAS(probe(loaded + kLaunch, cached + patching(registers)).err, "rewritten        1  NAME");
}

BOOST_FIXTURE_TEST_CASE(an_untried_generation_is_patched_only_after_the_self_test, WithoutPtx) {
  BOOST_REQUIRE(
      run(quoted(DETSHIM_PTXAS) + " -arch=sm_80 -o " + path + " " + quoted(DETSHIM_SELF_TEST_PTX)).status ==
      0);
  const auto launch = [&] {
    return probe(kContext + loaded + kLaunch, patching(64) + " FAKE_GPUS=2 DETSHIM_CACHE=" + folder.path())
        .err;
  };
  const std::string driver = "13000 " + std::filesystem::canonical(fake("libcuda.so.1")).filename().string();
  const CodeCache cache(folder.path());
  sass::Clearance("Other GPU", 80, driver).record(cache, sass::Clearance::kPassed);
  sass::Clearance("Fake GPU", 80, driver + ".1").record(cache, sass::Clearance::kPassed);
  sass::Clearance("Fake GPU", 90, driver).record(cache, sass::Clearance::kPassed);
  CHECK_HAS(launch(), "the patcher needs a self-test on Fake GPU: run `detshim doctor`");
  sass::Clearance("Fake GPU", 80, driver).record(cache, sass::Clearance::kPassed);
  CHECK_HAS(launch(), "rewritten        1  NAME");
}

BOOST_FIXTURE_TEST_CASE(a_scan_knows_what_would_be_patched, WithoutPtx) {
  const auto remedy_for = [](const std::string& file, const std::string& settings, const char* architecture) {
    const Output output =
        run(settings + " " + quoted(DETSHIM_COMMAND) + " scan --arch " + architecture + " " + file);
    BOOST_TEST((output.status == 0 && has(output.out, "1 nondeterministic")), output.out << output.err);
    return std::string(has(output.out, "  rewrite  ") ? "rewrite" : "none");
  };
  BOOST_TEST(remedy_for(path, "DETSHIM_DISABLE=rewrite.patch", "90") == "none");
  BOOST_TEST(remedy_for(path, "", "90") == "rewrite");
  BOOST_TEST(remedy_for(folder.write("libcudnn.so", read_file(path)), "", "90") == "none");
  BOOST_TEST(remedy_for(folder.write("static.so", read_file(path) + "CUSPARSE_LOG_MASK"), "", "90") ==
             "none");
  BOOST_REQUIRE(
      run(quoted(DETSHIM_PTXAS) + " -arch=sm_75 -o " + path + " " + quoted(DETSHIM_SELF_TEST_PTX)).status ==
      0);
  BOOST_TEST(remedy_for(path, "", "75") == "none");
}

BOOST_FIXTURE_TEST_CASE(nvidias_libraries_are_left_as_they_are, WithoutPtx) {
  const std::string library = folder.path() + "/libcusparse.so.12";
  std::filesystem::copy(fake("libuser12.so"), library);
  for (const std::string& steps : {loaded, kContext + kRewritable}) {
    CHECK_HAS(probe(steps + "enter libuser12.so", patching(registers)).err, "rewritten        1");
    CHECK_HAS(probe(steps + "enter " + library, patching(registers)).err,
              "NVIDIA's libraries may not be changed");
  }
  CHECK_HAS(probe(loaded + "enter libstatic_user.so", patching(registers)).err, "linked into its file");
  CHECK_HAS(probe(kContext + kRewritable + "enter libstatic_user.so").err, "rewritten        1");
  const std::string named = kContext + "load " +
                            folder.write("named.ptx", replaced(read_file(DETSHIM_SELF_TEST_PTX),
                                                               kRewritableSymbol, "cusparse_sum")) +
                            " name cusparse_sum ";
  CHECK_HAS(probe(named + "enter libuser12.so").err, "rewritten        1");
  CHECK_HAS(probe(named + "enter libstatic_user.so").err, "NVIDIA's libraries may not be changed");
}

}  // namespace detshim::test
