// Whose code is rewritten, and by which back end.
#include "base/text.h"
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
    return "DETSHIM_PATCH=1 FAKE_REGISTERS=" + std::to_string(loaded_registers);
  }

  TemporaryFolder folder;
  std::string path = folder.path() + "/kernel.cubin";
  std::string loaded = kContext + "load " + path + " name " + kRewritableSymbol + " ";
  int registers;
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(machine_code_is_patched_only_on_request, WithoutPtx) {
  CHECK_HAS(probe(loaded + kLaunch).err, "NOT FIXED        1  NAME");
  const Output output = probe(loaded + kLaunch, "DETSHIM_MODE=strict " + patching(registers));
  CHECK_HAS(output.err, "rewritten        1  NAME");
  CHECK_HAS(output.out, "detshim_rewritten_NAME");
  CHECK_HAS(output.out, "detshim_flush");
  CHECK_LACKS(output.out, "cuLaunchKernel NAME");
}

BOOST_FIXTURE_TEST_CASE(a_patch_that_the_driver_loads_differently_does_not_run, WithoutPtx) {
  const Output output = probe(loaded + kLaunch, patching(registers - 8));
  CHECK_HAS(output.err, "NOT FIXED        1  NAME: the driver did not load it as it was patched");
  CHECK_LACKS(output.out, "detshim_rewritten_NAME");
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
