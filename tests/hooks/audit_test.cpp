// Scanning at run time, the modes, and the report.
#include <nlohmann/json.hpp>

#include "interpose/binding/hooks.h"
#include "tests/hooks/fake_driver.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

const std::string kLoaded = kContext + "load " + quoted(DETSHIM_SCAN_FIXTURE ".fatbin") + " ";

std::string launch(const std::string& name) { return "name " + name + " " + kLaunch; }

Output strict(const std::string& steps, int status, const std::string& settings = "") {
  return probe(steps, "DETSHIM_MODE=strict " + settings, status);
}

// A script that launches one kernel, and then runs `rest`.
std::string python_job(const TemporaryFolder& folder, const std::string& kernel,
                       const std::string& rest = "") {
  return "python3 -u " + folder.write("job.py", R"(import ctypes, sys
driver = ctypes.CDLL("libcuda.so.1")
handle, name = ctypes.c_void_p(), sys.argv[1].encode()
driver.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0)
driver.cuModuleLoadData(ctypes.byref(handle), b".version 8.0\n.entry %s() { ret; }" % name)
driver.cuModuleGetFunction(ctypes.byref(handle), handle, name)
driver.cuLaunchKernel(handle, 1, 1, 1, 1, 1, 1, 0, None, None, None)
)" + rest) +
         " " + kernel;
}

struct WithReport {
  TemporaryFolder folder;
  std::string setting = "DETSHIM_REPORT=" + quoted(folder.path() + "/r.json") + " ";

  [[nodiscard]] nlohmann::json json() const { return nlohmann::json::parse(folder.read("r.json")); }

  [[nodiscard]] int verdict() const {
    return run(quoted(DETSHIM_COMMAND) + " report " + quoted(folder.path()) + "/*.json").status;
  }

  [[nodiscard]] std::ptrdiff_t files() const {
    return std::distance(std::filesystem::directory_iterator(folder.path()), {});
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(kernels_without_signatures_are_scanned_and_each_gets_one_warning) {
  const Output output = probe(kLoaded + launch("clean_plain") + "call cuModuleUnload " + launch("absent"));
  CHECK_HAS(output.err, "clean            1");
  CHECK_HAS(output.err, "UNEXAMINED       1  absent: its image could not be found");
  CHECK_HAS(output.err, "runs can differ");
  CHECK_HAS(probe(kLoaded + launch("suspect_lock")).err, "SUSPECT          1  suspect_lock");
  const std::string twice = probe(kLoaded + launch("nondeterministic_f32") + kLaunch).err;
  CHECK_HAS(twice,
            "NOT FIXED        2  nondeterministic_f32: it adds floats with atomics, and cannot be rewritten");
  BOOST_TEST(twice.find("warning") == twice.rfind("warning"));
}

BOOST_AUTO_TEST_CASE(one_name_in_two_modules_gets_two_verdicts) {
  const TemporaryFolder folder;
  const std::string atomic =
      folder.write("a.ptx", ".version 8.0\n.entry clean_plain() { red.add.f32 [a], b; }");
  const Output output =
      probe(kLoaded + launch("clean_plain") + "call cuModuleUnload load " + atomic + " " + kLaunch);
  CHECK_HAS(output.err, "clean            1");
  CHECK_HAS(output.err, "NOT FIXED        1  clean_plain");
}

BOOST_AUTO_TEST_CASE(strict_mode_stops_before_anything_unremedied_runs) {
  CHECK_HAS(strict(kLoaded + kLaunch + "call cuModuleUnload", 0).err, "every kernel was deterministic");
  CHECK_HAS(strict(kLoaded + launch("clean_plain"), 0).out, "clean_plain");
  for (const std::string name : {"nondeterministic_f32", "suspect_lock", "absent"}) {
    const Output output = strict(kLoaded + launch(name), 86, "DETSHIM_LOG=quiet");
    CHECK_LACKS(output.out, name);
    for (const std::string& part :
         {"kernel: " + name, std::string("library: probe"), std::string("reason: "), std::string("db draft")})
      CHECK_HAS(output.err, part);
  }
  CHECK_LACKS(strict(kContext + "other-layout " + kLaunch, 86).out, "cuLaunchKernel");
  CHECK_HAS(strict(kContext, 86, "DETSHIM_DB=/no/such.toml").err, "/no/such.toml");
}

BOOST_AUTO_TEST_CASE(a_signature_allows_a_kernel_in_strict_mode) {
  const TemporaryFolder folder;
  const std::string file = folder.write("a.toml",
                                        "format = 1\n[[signature]]\nid = 'a'\ndescription = 'one "
                                        "writer'\npattern = 'suspect_*'\nremedy = 'pass'");
  CHECK_HAS(strict(kLoaded + launch("suspect_lock"), 0, "DETSHIM_DB=" + file).err,
            "vouched          1  a: one writer");
}

BOOST_AUTO_TEST_CASE(audit_mode_changes_nothing) {
  const std::string steps = kContext + kLaunch + "pool 0 enter libxla.so";
  const Output output = probe(steps, "DETSHIM_MODE=audit");
  BOOST_TEST(output.out == probe(steps, "LD_PRELOAD=").out);
  for (const std::string id : {"tf.unsorted_segment", "cudnn.max_pool", "xla"})
    CHECK_HAS(output.err, "FIXABLE          1  " + id);
}

BOOST_AUTO_TEST_CASE(strict_mode_checks_a_graph_node_like_a_launch) {
  const std::string add = " call cuGraphAddKernelNode_v2";
  CHECK_HAS(strict(kLoaded + "name clean_plain" + add, 0).err, "1 graph node set by hand");
  CHECK_HAS(strict(kLoaded + "name nondeterministic_f32" + add, 86).err, "nondeterministic_f32");
}

BOOST_FIXTURE_TEST_CASE(the_report_has_each_finding_after_a_kill, WithReport) {
  probe(kLoaded + launch("nondeterministic_f32") + "fork kill", setting, -1);
  for (const char* part : {"\"running\"", "\"not_fixed\"", "nondeterministic_f32", "Fake GPU", "\"database\"",
                           "\"cpu\"", "library libcuda"})
    CHECK_HAS(folder.read("r.json"), part);
  BOOST_TEST(files() == 1);
}

BOOST_FIXTURE_TEST_CASE(only_a_job_that_finished_is_a_pass, WithReport) {
  BOOST_TEST(run_on_fakes(python_job(folder, "plain"), setting).status == 0);
  BOOST_TEST((json()["deterministic"] == true && json()["program"] == "job.py" && verdict() == 0));
  for (const auto& [end, state, status] : {std::tuple("raise MemoryError", "exited", 1),
                                           {"sys.exit(3)", "exited", 3},
                                           {"import os; os._exit(0)", "running", 0},
                                           {"import os; os.kill(os.getpid(), 9)", "running", 0}}) {
    run_on_fakes(python_job(folder, "plain", end), setting);
    BOOST_TEST((json()["state"] == state && json()["exit_status"] == status && json()["launches"] == 1), end);
    BOOST_TEST((json()["deterministic"] == false && verdict() == 1), end);
  }
}

BOOST_FIXTURE_TEST_CASE(runs_whose_settings_give_other_bits_are_not_a_pass, WithReport) {
  const std::string steps = kContext + kLaunch;
  probe(steps, "DETSHIM_REPORT=" + quoted(folder.path() + "/usual.json"));
  probe(steps, setting + "DETSHIM_SCRATCH='384 MiB' DETSHIM_LOG=debug TORCHINDUCTOR_CACHE_DIR=/tmp/1");
  BOOST_TEST(verdict() == 0);
  for (const std::string& other :
       std::vector<std::string>{"DETSHIM_SCRATCH=128M", "DETSHIM_XLA=flag", "DETSHIM_DISABLE=nccl",
                                "DETSHIM_DB=" + quoted(DETSHIM_FORMAT_1_FILE),
                                "TORCHINDUCTOR_SHAPE_PADDING=1", "NCCL_ALGO=Tree", "RANK=0 WORLD_SIZE=2"}) {
    probe(steps, setting + other);
    BOOST_TEST((json()["deterministic"] == true && verdict() == 1), other);
  }
  probe(steps + "setenv XLA_FLAGS=--b setenv NCCL_PROTO=LL", setting + "XLA_FLAGS=--a");
  const auto setup = json()["setup"];
  BOOST_TEST((setup["variable XLA_FLAGS"] == "--a" && setup["variable XLA_FLAGS, later"] == "--b" &&
              setup["variable NCCL_PROTO"] == "LL"));
}

BOOST_FIXTURE_TEST_CASE(a_job_that_ignored_a_setting_which_changes_bits_is_not_a_pass, WithReport) {
  for (const std::string bad : {"DETSHIM_SCRATCH=512", "DETSHIM_XLA=fast", "DETSHIM_MODE=strcit",
                                "DETSHIM_DB=/no/such.toml", "DETSHIM_DISABLE=typo"}) {
    const Output output = probe(kContext + kLaunch, setting + bad);
    CHECK_HAS(output.err, "NOT FIXED        1  " + bad.substr(0, bad.find('=')) + ": it was not followed");
    BOOST_TEST((json()["deterministic"] == false && verdict() == 1), bad);
  }
  CHECK_HAS(probe(kContext + kLaunch, setting + "DETSHIM_LOG=loud").err, "error: DETSHIM_LOG=loud");
  BOOST_TEST(verdict() == 0);
}

BOOST_FIXTURE_TEST_CASE(only_processes_that_use_cuda_write_and_none_overwrites_another, WithReport) {
  probe("look-up printf fork", setting);
  BOOST_TEST(files() == 0);
  probe(kContext + "shell " + quoted(fake("probe") + " " + kContext + kLaunch), setting);
  BOOST_TEST(files() == 2);
  CHECK_HAS(folder.read("r.json"), "\"deterministic\": false");
}

BOOST_FIXTURE_TEST_CASE(report_paths, WithReport) {
  probe(kContext, "RANK=3 JOB=j DETSHIM_REPORT=" + quoted(folder.path() + "/%q{JOB}/%r%%.json"));
  CHECK_HAS(folder.read("j/3%.json"), "\"rank\": \"3\"");
  probe(kContext, "HOME=" + quoted(folder.path()) + " 'DETSHIM_REPORT=~/home.json'");
  CHECK_HAS(folder.read("home.json"), "\"exited\"");
  CHECK_HAS(probe(kContext, "DETSHIM_REPORT=%z").err, "its tokens are");
  const Output unwritable = probe(kContext + kLaunch, "DETSHIM_REPORT=" + quoted(folder.path()));
  CHECK_HAS(unwritable.err, "cannot write the report");
  CHECK_HAS(unwritable.err, "redirected");
}

BOOST_AUTO_TEST_CASE(a_mistyped_name_is_pointed_out_and_kernel_names_stay_text) {
  CHECK_HAS(probe(kContext, "DETSHIM_MDOE=strict").err,
            "DETSHIM_MDOE is not a setting; did you mean DETSHIM_MODE?");
  CHECK_HAS(probe(kContext + launch("'a\x1b\xff'")).err, "a\\x1b\\xff");
}

}  // namespace detshim::test
