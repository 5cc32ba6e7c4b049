// detshim check and detshim hunt. The fake GPU runs no kernel, so replays are left to tests/frameworks.
#include <nlohmann/json.hpp>

#include "formats/trace.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

const std::string kProbe = fake("probe") + " " + kContext + "name other ";

// In `script`, $run counts the runs from 1.
Output inspect(const std::string& command, const std::string& script, int status) {
  const TemporaryFolder folder;
  const std::string job = folder.write("job.sh", "echo >>$0.runs; run=$(wc -l <$0.runs)\n" + script);
  const TemporaryFolder traces;
  const Output output = run_on_fakes(quoted(DETSHIM_COMMAND) + " " + command + " -- sh " + job,
                                     "LD_PRELOAD= TMPDIR=" + traces.path());
  BOOST_TEST(output.status == status, script << " ended with " << output.status << ":\n"
                                             << output.out << output.err);
  BOOST_TEST(std::filesystem::is_empty(traces.path()));
  return output;
}

std::string either(const std::string& first_steps, const std::string& later_steps) {
  return "if [ $run = 1 ]; then " + kProbe + first_steps + "; else " + kProbe + later_steps + "; fi";
}

// Steps that each upload one of `batches` and launch a kernel.
std::string training(std::initializer_list<std::string> batches) {
  std::string steps;
  for (const std::string& batch : batches) steps += "upload " + batch + " " + kLaunch;
  return steps + "download $run";
}

// Returns the text.
std::string check_data_cause(const std::string& script, const nlohmann::json& detail) {
  const auto cause = nlohmann::json::parse(inspect("check --mode audit --json", script, 1).out)["cause"];
  BOOST_TEST((cause["kind"] == "data" && cause.at("detail") == detail), script << ": " << cause.dump());
  return cause["text"];
}

// A script that stands in for a hunt which finds a kernel.
std::string planted_find(const TemporaryFolder& folder) {
  using enum TraceLine::Kind;
  const Difference difference{"float32", 5, 0.25, 9};
  const Find planted{"_ZN4acme3sumEPf", {8}, "libacme.so", 1, "aten::sum", "train.py:7", difference, ""};
  const std::string trace = to_text({rank}) + to_text({kernel, 1, 0, "k grid"}) + to_text({launch, 1}) +
                            to_text({replay}) + to_text({find, 0, 0, to_json(planted)});
  return "cp " + folder.write("trace", trace) + " ${DETSHIM_INSPECT##* }";
}

}  // namespace

BOOST_AUTO_TEST_SUITE(inspection)

BOOST_AUTO_TEST_CASE(equal_runs_are_identical_and_the_jobs_output_stays_off_stdout) {
  const Output output = inspect("check -n 4 --json", kProbe + "upload a " + kLaunch + "download b", 0);
  const auto answer = nlohmann::json::parse(output.out);
  BOOST_TEST((answer["verdict"] == "identical" && answer["runs"] == 4 && answer["results"] == 1));
  CHECK_HAS(output.err, "cuLaunchKernel other");
}

BOOST_AUTO_TEST_CASE(with_no_mode_the_job_is_also_checked_with_detshim_and_the_status_is_for_it_without) {
  const std::string script = "[ $DETSHIM_MODE = fix ] && run=0; " + kProbe + kLaunch + kLaunch +
                             "shell \"sleep 0.25\" download $run";
  const auto answer = nlohmann::json::parse(inspect("check -n 2 --json", script, 1).out);
  BOOST_TEST((answer["verdict"] == "different" && answer["with_detshim"]["verdict"] == "identical"));
  BOOST_TEST(answer["time_ratio"].is_number());
  const std::string steps = kProbe + kLaunch + "download $DETSHIM_MODE; [ $DETSHIM_MODE = audit ]";
  const std::string text = inspect("check", steps, 0).out;
  CHECK_HAS(text, "Without detshim:\nIdentical: 3 runs");
  CHECK_HAS(text, "With detshim:\nFailed: in run 1, the job failed with status 1.");
  BOOST_TEST(inspect("check --mode audit", steps, 0).out.starts_with("Identical"));
}

BOOST_AUTO_TEST_CASE(addresses_padding_and_the_order_of_independent_work_raise_no_alarm) {
  inspect("check", kProbe + "upload-address " + kLaunch + "download-address", 0);
  inspect("check", kProbe + "upload padding$run rows $run " + kLaunch + "download b", 0);
  const std::string one = "upload a " + kLaunch + "download x ";
  const std::string other = "upload b call cuLaunchKernelEx download y ";
  inspect("check", either(one + other, other + one), 0);
}

BOOST_AUTO_TEST_CASE(a_result_that_differs_only_in_the_last_run_or_is_missing_is_seen) {
  CHECK_HAS(inspect("check", kProbe + kLaunch + "download $((run / 3))", 1).out, "runs 1 and 3");
  inspect("check", either(kLaunch + "download a", kLaunch + "download a download a"), 1);
}

BOOST_AUTO_TEST_CASE(the_earliest_cause_is_named) {
  const std::string choice = "call cuModuleUnload name tile$run " + kLaunch;
  const std::string data = "upload batch$run " + kLaunch;
  const Output shuffled = inspect("check", kProbe + kLaunch + data + choice + "download $run", 1);
  CHECK_HAS(shuffled.out, "The data sent to the GPU already differed: 6 bytes, after 1 launch");
  CHECK_HAS(shuffled.out, "Seed the shuffle");
  const Output tuned = inspect("check", kProbe + choice + data + "download $run", 1);
  CHECK_HAS(tuned.out, "Different kernels were chosen");
  CHECK_HAS(tuned.out, "run 1: tile1 (grid 1x1x1, block 1x1x1)\n  run 2: tile2");
  CHECK_HAS(inspect("check", kProbe + "name dropout rows $run " + kLaunch + "download $run", 1).out,
            "the seed of dropout");
}

BOOST_AUTO_TEST_CASE(data_that_follows_from_a_differing_result_is_not_blamed) {
  CHECK_HAS(inspect("check", kProbe + kLaunch + "download $run upload $run download a", 1).out,
            "No cause was found");
}

BOOST_AUTO_TEST_CASE(batches_in_another_order_are_blamed_when_nothing_else_is) {
  const std::string end = kLaunch + "download $run";
  const std::string script = either("upload a upload b " + end, "upload b upload a " + end);
  CHECK_HAS(inspect("check", script, 1).out, "came in another order");
  CHECK_HAS(check_data_cause("[ $run = 3 ] && exit 5; " + script, "order"),
            "A kernel is not ruled out: in the hunt the job failed with status 5.");
}

BOOST_AUTO_TEST_CASE(a_generators_seed_is_told_from_other_data) {
  check_data_cause(kProbe + "name dropout rows $run " + training({"aaaa", "bbbb"}), "seed");
  check_data_cause(kProbe + kLaunch + "upload once$run " + kLaunch + "download $run", nullptr);
  const std::string tuned = kProbe + "name tile$run " + training({"aaaa"});
  const auto cause = nlohmann::json::parse(inspect("check --mode audit --json", tuned, 1).out)["cause"];
  BOOST_TEST((cause["kind"] == "kernel_choice" && cause.at("detail").is_null()));
}

BOOST_AUTO_TEST_CASE(initial_weights_are_told_from_a_first_batch_that_also_precedes_every_launch) {
  check_data_cause(kProbe + "upload weights$run " + training({"aaaa", "bbbb"}), "initial_values");
  check_data_cause(kProbe + "upload weights0 " + training({"aaa$run", "bbb$run"}), "batches");
  check_data_cause(kProbe + "upload weights0 " + training({"aaaa", "bbb$run"}), "batches");
  // The first layer has the size of a batch.
  CHECK_HAS(check_data_cause(kProbe + "upload www$run upload weights$run " + training({"aaaa", "bbbb"}),
                             "initial_values"),
            "such as initial weights, differed: 8 bytes, after 0 launches");
}

BOOST_AUTO_TEST_CASE(the_same_rows_in_other_batches_are_an_order_and_other_rows_are_not) {
  const std::string epoch = training({"aaaabbbb", "ccccdddd", "eeee"});
  check_data_cause(either(epoch, training({"eeeecccc", "bbbbaaaa", "dddd"})), "order");
  check_data_cause(either(epoch, training({"ccccdddd", "aaaabbbb", "eeee"})), "order");
  check_data_cause(either(epoch, training({"eeeecccc", "bbbbaaaa", "ffff"})), "batches");
  // Their words have the same sum.
  check_data_cause(either(epoch, training({"bbbbbbbb", "ccccdddd", "dddd"})), "batches");
  check_data_cause(either(training({"aaaab", "ccccd"}), training({"aaaax", "ccccd"})), "batches");
  // A dataset that is sent whole, and is longer than the piece that is hashed at a time.
  const std::string rows(5000, 'r');
  check_data_cause(either(training({"aaaa" + rows}), training({rows + "aaaa"})), "order");
}

BOOST_AUTO_TEST_CASE(the_initial_weights_of_a_rank_that_starts_late_are_not_a_batch) {
  const std::string rank = "WORLD_SIZE=2 RANK=";
  const std::string steps = "upload weights$run upload aaaa " + kLaunch;
  const std::string script =
      rank + "0 " + kProbe + steps + "; " + rank + "1 " + kProbe + steps + "download $run";
  CHECK_HAS(check_data_cause(script, "initial_values"), "in rank 0");
}

BOOST_AUTO_TEST_CASE(what_is_left_with_detshim_has_its_own_cause) {
  const std::string tuned = "[ $DETSHIM_MODE = fix ] && tile=0 || tile=$run; ";
  const std::string start = "name tile$tile " + kLaunch;
  // Each mode takes two runs.
  const std::string script = tuned + "[ $((run % 2)) = 1 ] && rows=aaaabbbb || rows=bbbbaaaa; " + kProbe +
                             start + training({"$rows"});
  const auto answer = nlohmann::json::parse(inspect("check --json", script, 1).out);
  BOOST_TEST(
      (answer["cause"]["kind"] == "kernel_choice" && answer["with_detshim"]["cause"]["detail"] == "order"),
      answer.dump());
  const std::string text = inspect("check", script, 1).out;
  CHECK_HAS(text.substr(text.find("With detshim:")),
            "The same data was sent to the GPU, but it came in another order");
}

BOOST_AUTO_TEST_CASE(a_trace_from_0_5_1_opens_and_its_lack_of_sums_is_not_read_as_equal_data) {
  const auto writing = [](const std::string& sum) {
    return R"(printf 'P 0 0 0 \nK 1 1 0 k grid\nU 2 4 a%s )" + sum +
           R"(\nL 3 1 0 \nU 4 4 b \nL 5 1 0 \nD 6 4 c%s \n' $run $run >${DETSHIM_INSPECT##* }/1)";
  };
  check_data_cause(writing(""), "batches");
  CHECK_HAS(inspect("check", writing("xyz"), 2).err, "is damaged");
}

BOOST_AUTO_TEST_CASE(with_equal_inputs_a_hunt_names_the_kernel) {
  const TemporaryFolder folder;
  const std::string script =
      "if [ $run = 3 ]; then " + planted_find(folder) + "; else " + kProbe + kLaunch + "download $run; fi";
  const std::string text = inspect("check", script, 1).out;
  for (const char* part : {"different outputs, first in acme::sum", "libacme.so", "aten::sum", "train.py:7",
                           "5 differ, by up to 0.25", "detshim has none"})
    CHECK_HAS(text, part);
}

BOOST_AUTO_TEST_CASE(a_finds_draft_is_a_valid_signature) {
  const TemporaryFolder folder;
  const auto answer = nlohmann::json::parse(inspect("hunt --json", planted_find(folder), 1).out);
  const std::string file =
      folder.write("draft.toml", "format = 1\n" + answer["finds"][0]["draft"].get<std::string>());
  const Output explained =
      run(quoted(DETSHIM_COMMAND) + " db explain --db " + file + " _ZN4acme3sumEPf --sizes 8");
  BOOST_TEST(explained.status == 0, explained.out << explained.err);
  CHECK_HAS(explained.out, "draft.sum");
}

BOOST_AUTO_TEST_CASE(a_job_that_tells_nothing_has_its_own_status) {
  CHECK_HAS(inspect("check", kProbe + kLaunch + "download a; exit $((run - 1))", 3).err,
            "in run 2, the job failed with status 1");
  CHECK_HAS(inspect("check", kProbe + kLaunch + "kill", 3).err, "the job failed");
  CHECK_HAS(inspect("check", kProbe + kLaunch, 3).err, "copied nothing back");
  for (const char* command : {"check", "hunt"}) {
    CHECK_HAS(inspect(command, "true", 3).err, "launched no GPU kernel");
    inspect(std::string(command) + " --launches 0", "true", 2);
  }
}

BOOST_AUTO_TEST_CASE(the_limit_ends_the_whole_job) {
  const std::string script =
      kProbe + kLaunch + "download a " + kLaunch + kLaunch + "download $run; sleep 100";
  CHECK_HAS(inspect("check --launches 2", script, 0).out, "in their first 2 launches");
}

BOOST_AUTO_TEST_CASE(an_interrupt_leaves_no_process_and_no_file) {
  const TemporaryFolder folder;
  for (const char* command : {"check", "hunt"}) {
    inspect(command, "sleep 100 & echo $! >" + folder.path() + "/child; kill -INT $PPID; wait", -1);
    const std::string state = read_file("/proc/" + std::to_string(std::stoi(folder.read("child"))) + "/stat");
    BOOST_TEST((state.empty() || has(state, ") Z ")), state);
  }
}

BOOST_AUTO_TEST_CASE(what_cannot_be_replayed_runs_once_and_is_listed) {
  const std::string collective = "name ncclDevKernel_AllReduce " + kLaunch + "call cuModuleUnload ";
  const std::string captured = "call cuStreamBeginCapture_v2 name captured " + kLaunch;
  const Output output = inspect("hunt", kProbe + collective + captured, 3);
  CHECK_HAS(output.out, "it is a collective, which waits for other GPUs: ncclDevKernel_AllReduce");
  CHECK_HAS(output.out, "a graph was being captured: captured");
  CHECK_HAS(output.err, "no launch could be replayed");
  BOOST_TEST(output.err.find("cuLaunchKernel captured") == output.err.rfind("cuLaunchKernel captured"));
}

BOOST_AUTO_TEST_CASE(a_difference_is_read_in_the_type_that_the_kernel_names) {
  const auto bytes = [](std::vector<float> values) {
    return std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  };
  const Difference wide = Difference::between(bytes({1, 8, 3}), bytes({1, 8.5, 2}), "sum<float>");
  BOOST_TEST((wide.values == 2 && wide.largest == 1 && wide.largest_value == 8.5));
  const Difference counters = Difference::between(bytes({1, 0x3p-149}), bytes({1, 0x7p-149}), "sum<float>");
  BOOST_TEST((counters.type == "int32" && counters.largest == 4));
  // The upper half of the float 2 is the float16 2, and that of 32 is 3.
  const Difference narrow = Difference::between(bytes({2}), bytes({32}), "sum<c10::Half, float>");
  BOOST_TEST((narrow.type == "float16" && narrow.values == 1 && narrow.largest == 1));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
