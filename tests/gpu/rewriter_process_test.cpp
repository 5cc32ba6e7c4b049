// What the rewriter reports, and its cache, with whole programs on the GPU.
#include <boost/test/unit_test.hpp>
#include <future>

#include "tests/support/process.h"

namespace detshim::test {
namespace {

namespace fs = std::filesystem;

Output probe(const std::string& arguments, const std::string& settings = "") {
  return run(preloaded() + "DETSHIM_CACHE=off " + settings + " " + quoted(DETSHIM_REWRITER_PROBE) + " " +
             arguments);
}

std::vector<Output> side_by_side(const std::vector<std::pair<std::string, std::string>>& jobs) {
  std::vector<std::future<Output>> running;
  running.reserve(jobs.size());
  for (const auto& [arguments, settings] : jobs)
    running.push_back(std::async(std::launch::async, probe, arguments, settings));
  std::vector<Output> outputs;
  outputs.reserve(jobs.size());
  for (auto& job : running) outputs.push_back(job.get());
  return outputs;
}

bool is_right(const Output& output) {
  return output.status == 0 && std::stod(output.out.substr(output.out.find("error") + 5)) < 1e-5;
}

const std::string kStrict = "DETSHIM_MODE=strict";

}  // namespace

BOOST_AUTO_TEST_SUITE(rewriter_reports)

BOOST_AUTO_TEST_CASE(ten_processes_agree_in_strict_mode_and_audit_mode_changes_nothing) {
  std::vector jobs(10, std::pair<std::string, std::string>("plain_f32 100", kStrict));
  jobs.insert(jobs.end(), 2, {"plain_f32 100", "DETSHIM_MODE=audit"});
  const auto outputs = side_by_side(jobs);
  for (int i = 0; i < 10; ++i)
    BOOST_TEST((is_right(outputs[i]) && outputs[i].out == outputs[0].out), outputs[i].err);
  CHECK_HAS(outputs[0].err, "rewritten        1  plain_f32");
  CHECK_HAS(outputs[10].err, "FIXABLE          1  plain_f32: fix mode rewrites it");
  BOOST_TEST(outputs[10].out != outputs[11].out);
}

// Side by side, so that they load the GPU for each other. The PTX's variant is held to float64 elsewhere.
BOOST_AUTO_TEST_CASE(a_patched_kernel_gives_its_rewritten_twins_bits) {
  for (const std::string name :
       {"plain_f16", "plain_bf16", "plain_f32", "plain_f64", "pairs_f16", "pairs_bf16", "pairs_f32",
        "vectors_f32", "swap_f32", "swap_f64", "total_f32", "shared_f32", "shared_swap_f32", "dynamic_f32",
        "dynamic_f64"}) {
    BOOST_TEST_INFO_SCOPE(name);
    std::vector jobs(10, std::pair(name + " 60 cubin", kStrict + " DETSHIM_DISABLE="));
    jobs[9].second += " DETSHIM_VERIFY=1";
    jobs.emplace_back(name + " 60", kStrict);
    jobs.insert(jobs.end(), 4, {name + " 60 cubin", ""});
    const auto outputs = side_by_side(jobs);
    for (int i = 0; i < 10; ++i) {
      BOOST_TEST(outputs[i].status == 0, "status " << outputs[i].status << '\n' << outputs[i].err);
      BOOST_TEST(outputs[i].out == outputs[10].out);
    }
    BOOST_TEST(distinct_lines(outputs[11].out + outputs[12].out + outputs[13].out + outputs[14].out).size() >
               1);
  }
}

boost::test_tools::assertion_result has_sanitizer(boost::unit_test::test_unit_id) {
  return run("compute-sanitizer --version").status == 0;
}

BOOST_AUTO_TEST_CASE(compute_sanitizer_finds_no_fault_in_a_patch,
                     *boost::unit_test::precondition(&has_sanitizer)) {
  for (const std::string name : {"vectors_f32", "swap_f64", "dynamic_f32"}) {
    const Output output = run("DETSHIM_DISABLE= LD_PRELOAD= compute-sanitizer --report-api-errors no " +
                              quoted(DETSHIM_COMMAND) + " run --mode strict -- " +
                              quoted(DETSHIM_REWRITER_PROBE) + " " + name + " 60 cubin");
    CHECK_HAS(output.out, "ERROR SUMMARY: 0 errors");
    CHECK_HAS(output.out, probe(name + " 60", kStrict).out);
    CHECK_HAS(output.err, "rewritten        1  " + name);
  }
}

BOOST_AUTO_TEST_CASE(an_unsound_kernel_runs_as_it_is_and_is_named) {
  std::vector<std::pair<std::string, std::string>> jobs;
  for (const std::string name :
       {"uses_result", "last_block", "clamped", "decaying", "resetting", "drained", "not_inlined"})
    jobs.insert(jobs.end(), {{name + "_f32 1000", ""}, {name + "_f32 1000", kStrict}});
  const auto outputs = side_by_side(jobs);
  for (std::size_t i = 0; i < jobs.size(); i += 2) {
    BOOST_TEST((is_right(outputs[i]) && outputs[i + 1].status == 86), jobs[i].first);
    CHECK_HAS(outputs[i].err, "cannot be rewritten");
  }
  CHECK_HAS(probe("plain_f32 1000 aliased").err, "as another argument or variable too");
}

BOOST_AUTO_TEST_CASE(verification_accepts_rounding_and_leaves_the_rewritten_kernels_bits) {
  std::vector<std::pair<std::string, std::string>> jobs;
  for (const std::string name :
       {"plain_f16 3", "plain_bf16 50", "plain_f32 50", "plain_f64 50", "pairs_f16 50", "vectors_f32 5000000",
        "swap_f16 50", "swap_f64 50", "shared_f32 50", "generic_f32 50", "dynamic_bf16 50", "total_f32 1",
        "pair_forces_f32 100000"})
    jobs.insert(jobs.end(), {{name, kStrict}, {name, kStrict + " DETSHIM_VERIFY=1"}});
  const auto outputs = side_by_side(jobs);
  for (std::size_t i = 0; i < jobs.size(); i += 2) {
    BOOST_TEST((outputs[i].status == 0 && outputs[i + 1].out == outputs[i].out), jobs[i].first);
    CHECK_HAS(outputs[i + 1].err, "verified         1  " + jobs[i].first.substr(0, jobs[i].first.find(' ')));
  }
}

BOOST_AUTO_TEST_CASE(verification_names_a_mismatch_and_what_it_cannot_put_back) {
  const std::string verify = "DETSHIM_VERIFY=1 ";
  const auto outputs = side_by_side({{"clocked_f32 100", verify},
                                     {"clocked_f32 100", verify + kStrict},
                                     {"plain_f32 100 managed", verify},
                                     {"plain_f32 100", verify + "DETSHIM_SCRATCH=1M"}});
  CHECK_HAS(outputs[0].err, "MISMATCH         1  clocked_f32");
  BOOST_TEST(outputs[1].status == 86);
  BOOST_TEST((is_right(outputs[2]) && is_right(outputs[3])));
  CHECK_HAS(outputs[2].err, "not verified because they write to memory that is not this GPU's alone");
  CHECK_HAS(outputs[3].err, "not verified because there is too little scratch");
}

BOOST_AUTO_TEST_CASE(a_full_table_loses_nothing_and_is_never_silent) {
  const std::string small = "DETSHIM_SCRATCH=1M ";
  const auto outputs = side_by_side({{"plain_f32 50000 quit", small},
                                     {"plain_f32 50000", small + kStrict},
                                     {"plain_f32 100", small + kStrict},
                                     {"plain_f32 100", kStrict},
                                     {"plain_f32 100", "DETSHIM_SCRATCH=0"}});
  BOOST_TEST(is_right(outputs[0]));
  CHECK_HAS(outputs[0].err, "warning: not fixed: plain_f32: its sums did not fit in scratch");
  BOOST_TEST((outputs[1].status == 86 && outputs[1].out.empty()));
  BOOST_TEST((is_right(outputs[2]) && outputs[2].out == outputs[3].out && is_right(outputs[4])));
  CHECK_HAS(outputs[4].err, "there is no scratch for its sums");
}

// They touch 15 to 40 times the pages that 4M of scratch holds.
BOOST_AUTO_TEST_CASE(a_launch_that_overflows_is_redone_in_slices_with_the_same_bits) {
  std::vector<std::pair<std::string, std::string>> jobs;
  for (const std::string name : {"plain_f16 1000000", "plain_bf16 1000000", "plain_f32 1000000",
                                 "plain_f64 1000000", "vectors_f32 5000000", "swap_f32 1000000"})
    jobs.insert(jobs.end(), {{name, kStrict}, {name, kStrict + " DETSHIM_SCRATCH=4M"}});
  const auto outputs = side_by_side(jobs);
  for (std::size_t i = 0; i < jobs.size(); i += 2) {
    BOOST_TEST((outputs[i].status == 0 && outputs[i + 1].status == 0 && outputs[i + 1].out == outputs[i].out),
               jobs[i].first << ": " << outputs[i + 1].err);
  }
  BOOST_TEST(is_right(outputs[5]));
  BOOST_TEST(probe("plain_f32 1000000 crowded", kStrict).out == outputs[5].out);
  // Launches that overflow at once can keep the table from each other.
  const Output crowded = probe("plain_f32 1000000 crowded", "DETSHIM_SCRATCH=4M");
  BOOST_TEST((crowded.out == outputs[5].out || has(crowded.err, "did not fit in scratch")), crowded.err);
}

BOOST_AUTO_TEST_CASE(a_launch_that_cannot_be_redone_names_the_scratch_that_does) {
  const Output output = probe("plain_f32 1000000 pooled", "DETSHIM_SCRATCH=4M");
  BOOST_TEST(is_right(output));
  const std::string advice = "Raise DETSHIM_SCRATCH to ";
  BOOST_REQUIRE(has(output.err, advice));
  const int mebibytes = std::stoi(output.err.substr(output.err.find(advice) + advice.size()));
  BOOST_TEST(is_right(
      probe("plain_f32 1000000 pooled", kStrict + " DETSHIM_SCRATCH=" + std::to_string(mebibytes) + "M")));
}

BOOST_AUTO_TEST_CASE(the_cache_is_shared_by_ranks_and_survives_damage) {
  const TemporaryFolder folder;
  const std::string cached = kStrict + " DETSHIM_CACHE=" + folder.path();
  const auto ranks =
      side_by_side(std::vector(8, std::pair<std::string, std::string>("plain_f32 100", cached)));
  for (const Output& rank : ranks) BOOST_TEST((is_right(rank) && rank.out == ranks[0].out));
  const std::vector<fs::path> files(fs::directory_iterator(folder.path()), {});
  BOOST_REQUIRE(files.size() == 3);  // with and without tests of its windows, and sliced
  const auto written = fs::last_write_time(files[0]);
  const auto size = fs::file_size(files[0]);
  BOOST_TEST(
      (probe("plain_f32 100", cached).out == ranks[0].out && fs::last_write_time(files[0]) == written));
  fs::resize_file(files[0], size - 100);
  BOOST_TEST((probe("plain_f32 100", cached).out == ranks[0].out && fs::file_size(files[0]) == size));
  // Not even root can write there.
  BOOST_TEST(probe("plain_f32 100", kStrict + " DETSHIM_CACHE= XDG_CACHE_HOME= HOME=/proc").out ==
             ranks[0].out);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
