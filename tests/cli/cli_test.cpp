// The detshim command, as a user runs it.
#define BOOST_TEST_MODULE cli
#include <boost/test/unit_test.hpp>
#include <nlohmann/json.hpp>

#include "formats/settings.h"
#include "tests/support/process.h"

namespace detshim::test {
namespace {

Output command(const std::string& words, int status = 0, const std::string& settings = "") {
  const Output output = run(settings + " " + quoted(DETSHIM_COMMAND) + " " + words);
  BOOST_TEST(output.status == status, words << " ended with " << output.status << ":\n"
                                            << output.out << output.err);
  return output;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

// A report that passes, with `changes` laid over it.
std::string passing_report(const nlohmann::json& changes = nlohmann::json::object()) {
  auto report = nlohmann::json::parse(replaced(read_file(DETSHIM_REPORT_1_FILE), "not_fixed", "redirected"));
  report.merge_patch(changes);
  return report.dump();
}

const std::string kEmbedding = quoted(DETSHIM_EMBEDDING);

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cli, TemporaryFolder)

BOOST_AUTO_TEST_CASE(scan_gives_each_kernels_verdict_and_remedy) {
  const auto kernels = nlohmann::json::parse(
      command("scan --json " + kEmbedding + " " + quoted(DETSHIM_SEGMENT_SUM)).out)["kernels"];
  BOOST_TEST(kernels.size() == 2);
  BOOST_TEST((kernels.at(0)["symbol"] == "_ZN4acme10accumulateEPfPKfPKiiii" &&
              kernels[0]["verdict"] == "nondeterministic"));
  BOOST_TEST((kernels[0]["remedy"] == "none" && kernels.at(1)["remedy"] == "redirect"));
  CHECK_HAS(command("scan " + kEmbedding, 0, "DETSHIM_DB=" + quoted(DETSHIM_EMBEDDING_SIGNATURE)).out,
            "redirect (acme.accumulate)");
}

BOOST_AUTO_TEST_CASE(detshims_own_library_has_its_fatbins_outside_nv_fatbin) {
  CHECK_HAS(command("scan --json " + quoted(DETSHIM_LIBRARY)).out,
            "\"detshim_sort_merge\",\"verdict\":\"clean\"");
}

BOOST_AUTO_TEST_CASE(one_bad_file_does_not_end_a_folders_scan) {
  write("a.so", read_file(DETSHIM_EMBEDDING).substr(0, 9000));
  write("b.txt", "text");
  write("c.ptx", "\xEF\xBB\xBF.version 8.0\r\n.entry k()\r\n{ red.add.f32 [a], b; }\r\n");
  write("d", "");
  std::filesystem::create_directory_symlink(path(), path() + "/loop");
  const Output output = command("scan " + path(), 2);
  BOOST_TEST(distinct_lines(output.err).size() == 1);
  CHECK_HAS(output.err, "a.so: it is truncated");
  CHECK_HAS(output.out, "1 nondeterministic");
  CHECK_HAS(command("scan " + path() + "/b.txt", 2).err, "it is not a library");
  CHECK_HAS(command("scan /no/such", 2).err, "/no/such: No such file");
}

BOOST_AUTO_TEST_CASE(a_draft_loads_and_covers_what_was_uncovered_whatever_the_names) {
  std::string cubin = read_file(DETSHIM_SCAN_FIXTURE ".cubin");
  while (has(cubin, "suspect_lock")) cubin = replaced(cubin, "suspect_lock", "s\"'\\*{\n\x1b\xff#[k");
  const std::string binary = write("odd.cubin", cubin);
  CHECK_HAS(command("db check " + binary).out, "22 flagged kernels have no signature");
  CHECK_HAS(command("scan " + binary).out, "\\x0a\\x1b\\xff");
  BOOST_TEST(nlohmann::json::accept(command("scan --json " + binary).out));
  const std::string draft = write("draft.toml", command("db draft " + binary).out);
  CHECK_HAS(command("db check " + draft + " " + binary).out, " 0 flagged kernels have no signature");
}

BOOST_AUTO_TEST_CASE(scan_judges_for_one_gpu) {
  const auto remedies = [](const std::string& options, const std::string& file) {
    std::set<std::string> found;
    const auto scan = nlohmann::json::parse(command("scan --json " + options + " " + quoted(file)).out);
    for (const auto& kernel : scan["kernels"]) found.insert(kernel["remedy"].get<std::string>());
    return found;
  };
  for (const std::string name : {"90", "sm_90", "9.0", "' SM_90a'", "ALL"})
    BOOST_TEST(remedies("--arch " + name, DETSHIM_ATOMIC_KERNELS ".fatbin").contains("rewrite"), name);
  // A later GPU compiles the PTX, and an earlier one has nothing to run.
  BOOST_TEST(remedies("--arch 120", DETSHIM_ATOMIC_KERNELS ".fatbin").contains("rewrite"));
  BOOST_TEST(remedies("--arch 80", DETSHIM_ATOMIC_KERNELS ".fatbin").empty());
  // Its PTX is not that of its sm_90a code.
  CHECK_HAS(
      command("scan --arch 90 " DETSHIM_TARGET_KERNELS ".other_ptx", 0, "DETSHIM_DISABLE=rewrite.patch").out,
      "1 have no remedy");
  BOOST_TEST(remedies("--arch 120", DETSHIM_TARGET_KERNELS ".other_ptx").contains("rewrite"));
  CHECK_HAS(command("scan --arch 8.0 " + kEmbedding).out, "That is for sm_80");
  CHECK_HAS(command("scan --arch A100 " + kEmbedding, 2).err, "--arch is 'A100'");
}

BOOST_AUTO_TEST_CASE(a_saved_scan_is_judged_by_newer_signatures) {
  const std::string text = command("scan --arch all --json " + kEmbedding).out;
  const std::string saved = write("saved.json", text);
  BOOST_TEST(command("scan --arch all --json " + saved).out == text);
  CHECK_HAS(command("scan --db " + quoted(DETSHIM_EMBEDDING_SIGNATURE) + " " + saved).out,
            "redirect (acme.accumulate)");
  CHECK_HAS(command("scan " + write("torn.json", text.substr(0, text.size() / 2)), 2).err,
            "it is a damaged scan");
}

BOOST_AUTO_TEST_CASE(a_drifted_layout_is_found_and_its_draft_becomes_a_redirect) {
  const std::string old =
      write("old.toml", replaced(read_file(DETSHIM_EMBEDDING_SIGNATURE), "4, 4, 4]", "4, 4, 8]"));
  CHECK_HAS(command("db check " + old + " " + kEmbedding, 1).out, "DRIFTED acme.accumulate");
  std::string draft =
      replaced(command("db draft --db " + old + " " + kEmbedding).out, "remedy = \"report\"\n", "");
  for (const std::string key : {"remedy", "replacement", "grade", "options.", "arguments."}) {
    while (has(draft, "# " + key)) draft = replaced(draft, "# " + key, key);
  }
  CHECK_HAS(command("scan --db " + write("new.toml", draft) + " --db " + old + " " + kEmbedding).out,
            "redirect (acme.accumulate.new)");
}

BOOST_AUTO_TEST_CASE(list_explain_and_check) {
  CHECK_HAS(command("db list").out, "redirect to bias_grad");
  const std::string bias = "_ZN10tensorflow18BiasGradNHWC_NaiveIfEEviPKT_PS1_i";
  CHECK_HAS(command("db explain " + bias).out, "T is f32");
  CHECK_HAS(command("db explain --sizes 8,8,8,4 " + bias, 1).out, "the signature expects [4, 8, 8, 4]");
  CHECK_HAS(command("db explain 'void tensorflow::BiasGradNHWC_Naive<float>(long)'").out,
            "where the name has 'long)'");
  CHECK_HAS(command("db explain other", 1).out, "no signature matches");
  CHECK_HAS(command("db check " + write("bad.toml", "format = 1\nsignature = 3"), 2).err, "bad.toml:2: ");
}

BOOST_AUTO_TEST_CASE(check_validates_signatures_in_any_case_and_at_any_depth) {
  const std::string good = read_file(DETSHIM_EMBEDDING_SIGNATURE);
  const std::string upper = write("a.TOML", good);
  BOOST_TEST(command("db check " + upper).out == upper + ": valid\n");
  std::filesystem::create_directory(path() + "/old");
  BOOST_TEST(command("db check " + path()).out == path() + ": valid\n");
  CHECK_HAS(command("db check " + path() + " " + kEmbedding).out, "1  acme.accumulate");
  write("old/b.toml", good);
  CHECK_HAS(command("db check " + path()).out, "/old: valid; as a subfolder, it has to be named");
  write("old/b.toml", "nonsense");
  CHECK_HAS(command("db check " + path(), 2).err, "old/b.toml:1: ");
  write("old/b.toml", good);
  write("a.TOML", "nonsense");
  for (const std::string& target : {upper, path(), path() + "/ " + kEmbedding})
    CHECK_HAS(command("db check " + target, 2).err, "a.TOML:1: ");
}

BOOST_AUTO_TEST_CASE(check_takes_a_packages_own_toml_for_no_signatures) {
  write("pyproject.toml", "[project]");
  std::filesystem::copy(DETSHIM_EMBEDDING, path() + "/lib.so");
  const Output output = command("db check " + path());
  CHECK_HAS(output.out, "1 flagged kernels have no signature");
  CHECK_LACKS(output.out, "valid");
}

BOOST_AUTO_TEST_CASE(a_report_that_was_cut_short_is_not_a_pass) {
  for (const auto& [changes, remark] : std::vector<std::pair<nlohmann::json, std::string>>{
           {{{"state", "running"}, {"deterministic", true}}, "did not exit normally"},
           {{{"state", "stopped"}}, "was stopped by detshim"},
           {{{"exit_status", 3}}, "failed with status 3"}}) {
    const Output output = command("report " + write("r.json", passing_report(changes)), 1);
    CHECK_HAS(output.out, "not every process finished\n");
    CHECK_HAS(output.out, remark);
    CHECK_LACKS(output.out, "deterministic");
  }
}

BOOST_AUTO_TEST_CASE(reports_that_are_not_comparable_are_not_a_pass) {
  const std::string first = write("a.json", passing_report({{"program", "train.py"}}));
  const auto beside = [&](const std::string& other, int status) {
    return command("report " + first + " " + write("b.json", other), status).out;
  };
  const auto other_work = [](const char* rank, const char* program) {
    return replaced(
        passing_report({{"rank", rank}, {"program", program}, {"setup", {{"library libx", "1"}}}}), "_Z1ki",
        "_Z1kl");
  };
  CHECK_HAS(beside(passing_report({{"rank", "1"}, {"setup", {{"gpu sm_90", "GPU B"}}}}), 1),
            "the reports are not comparable\nnot comparable: gpu sm_90 differs");
  CHECK_HAS(beside(passing_report({{"rank", "1"}, {"setup", {{"variable NCCL_ALGO", "Tree"}}}}), 1),
            "a.json: absent");
  beside(passing_report({{"program", "prepare.py"}, {"setup", {{"variable XLA_FLAGS", "--a"}}}}), 0);
  beside(passing_report({{"program", "prepare.py"}, {"setup", {{"gpu sm_90", "GPU B"}}}}), 1);
  const std::string rerun = beside(other_work("0", "train.py"), 1);
  CHECK_HAS(rerun, "2 kernels ran in only one");
  CHECK_HAS(rerun, "library libx differs");
  CHECK_HAS(beside(other_work("1", "train.py"), 0), "every kernel was deterministic");
  CHECK_HAS(beside(other_work("0", "prepare.py"), 0), "every kernel was deterministic");
}

BOOST_AUTO_TEST_CASE(ranks_are_counted_as_their_launcher_counts_them) {
  const auto of = [&](int task, int rank, int ranks) {
    return std::string(" ").append(write(std::to_string(10 * task + rank) + ".json",
                                         passing_report({{"task", std::to_string(task)},
                                                         {"rank", std::to_string(rank)},
                                                         {"setup", {{"ranks", std::to_string(ranks)}}}})));
  };
  const std::string three = of(0, 0, 4) + of(0, 1, 4) + of(1, 2, 4);
  for (const std::string option : {"report --tasks 2", "report --ranks 2"}) {
    command(option + three + of(1, 3, 4));
    CHECK_HAS(command(option + three, 1).out, "ranks without a report: 3\n");
  }
  command("report" + three);
  const std::string standalone = "report --tasks 2" + of(0, 0, 2) + of(0, 1, 2);
  command(standalone + of(1, 0, 2) + of(1, 1, 2));
  CHECK_HAS(command(standalone, 1).out, "tasks without a report: 1\n");
  CHECK_HAS(command(standalone + of(1, 0, 2), 1).out, "ranks of task 1 without a report: 1\n");
}

BOOST_AUTO_TEST_CASE(options_take_what_variables_take) {
  const std::string home = "-C " + path() + " HOME=" + path() + "/me DETSHIM_VERIFY=1";
  std::filesystem::create_directory(path() + "/me");
  write("me/a.TOML", read_file(DETSHIM_EMBEDDING_SIGNATURE));
  const auto exported = [&](const std::string& option, const std::string& name) {
    return command("run " + option + " -- printenv DETSHIM_" + name, 0, home).out;
  };
  BOOST_TEST(exported("'--cache=~/c'", "CACHE") == path() + "/me/c\n");
  BOOST_TEST(exported("--cache ' c '", "CACHE") == std::filesystem::canonical(path()).string() + "/c\n");
  BOOST_TEST(exported("'--report=~/%r.json'", "REPORT") == path() + "/me/%r.json\n");
  BOOST_TEST(exported("--db '~/a.TOML' --db '~'", "DB") == path() + "/me/a.TOML:" + path() + "/me\n");
  for (const std::string off : {"OFF", "none", "0"}) {
    BOOST_TEST(exported("--cache " + off, "CACHE") == off + "\n");
    BOOST_TEST(exported("--report " + off, "REPORT") == off + "\n");
    BOOST_TEST(exported("--db " + off, "DB") == off + "\n");
    BOOST_TEST(exported("--verify=" + off, "VERIFY") == off + "\n");
  }
  BOOST_TEST(exported("--scratch 1.5G", "SCRATCH") == "1.5G\n");
  CHECK_HAS(command("db list '--db=~/a.TOML'", 0, home).out, "acme.accumulate");
  CHECK_HAS(command("db list '--db=~/a.TOML'", 2, "HOME=").err, "HOME is not an absolute path");
  for (const auto& [option, variable] : {std::pair("--scratch 512", "DETSHIM_SCRATCH=512"),
                                         {"--verify=maybe", "DETSHIM_VERIFY=maybe"},
                                         {"--cache '$HOME'", "'DETSHIM_CACHE=$HOME'"},
                                         {"--disable typo", "DETSHIM_DISABLE=typo"}}) {
    const std::string error = command(std::string("run ") + option + " -- true", 125).err;
    BOOST_TEST((has(error, "error: DETSHIM_") && error == command("run -- true", 125, variable).err), option);
  }
}

BOOST_AUTO_TEST_CASE(each_command_that_starts_a_job_offers_every_setting_with_its_own_default) {
  for (const auto& [name, mode] :
       {std::pair("run", "fix"), {"env", "fix"}, {"check", "audit"}, {"hunt", "audit"}}) {
    const std::string help = command(name + std::string(" --help")).out;
    CHECK_HAS(help, std::string("(DETSHIM_MODE, default ") + mode + ")");
    for (const Setting& setting : all_settings()) {
      CHECK_HAS(help, setting.flag);
      CHECK_HAS(help, setting.variable);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_rank_without_a_report_is_named) {
  CHECK_HAS(command("report --ranks 3 " + quoted(DETSHIM_REPORT_1_FILE), 1).out,
            "ranks without a report: 1, 2\n");
  command("report --ranks 0 " + quoted(DETSHIM_REPORT_1_FILE), 2);
}

BOOST_AUTO_TEST_CASE(a_format_1_report_opens_whole_merges_and_compares) {
  const std::string first = quoted(DETSHIM_REPORT_1_FILE);
  const std::string text = read_file(DETSHIM_REPORT_1_FILE);
  const Output merged = command(
      "report " + first + " " + write("rank1.json", replaced(text, R"("rank": "0")", R"("rank": "1")")), 1);
  for (const char* part : {"24 launches seen, and 6 graph nodes", "steered          2  xla: added a flag",
                           "NOT FIXED        4  k: it adds [libk.so]"})
    CHECK_HAS(merged.out, part);
  CHECK_LACKS(merged.out, "not comparable");
  const std::string fixed = write(
      "fixed.json",
      replaced(replaced(replaced(text, "not_fixed", "redirected"), "GPU A", "GPU B"), "_Z1ki", "_Z1kl"));
  CHECK_HAS(command("report " + fixed).out, "every kernel was deterministic");
  const Output compared = command("report " + first + " " + fixed, 1);
  CHECK_HAS(compared.out, "not comparable: gpu sm_90 differs");
  CHECK_HAS(compared.out, "2 kernels ran in only one");
  const std::string idle = write("idle.json", text.substr(0, text.find("\"kernels\"")) + "\"kernels\": []}");
  CHECK_HAS(command("report " + fixed + " " + idle, 1).out, "not every process was checked");
  CHECK_HAS(command("report " + fixed + " " + write("cut.json", text.substr(0, 99)), 2).err,
            "cut.json: it is not a valid report");
  CHECK_HAS(command("report " + write("new.json", replaced(text, ": 1,", ": 2,")), 2).err, "format 2");
}

BOOST_AUTO_TEST_CASE(run_keeps_other_preloads_and_becomes_the_program) {
  const std::string library = std::filesystem::canonical(DETSHIM_LIBRARY);
  BOOST_TEST(command("run --mode audit --verify -- sh -c 'echo $LD_PRELOAD $DETSHIM_MODE $DETSHIM_VERIFY $0; "
                     "exit 7' --help",
                     7, "LD_PRELOAD=libm.so.6")
                 .out == "libm.so.6:" + library + " audit 1 --help\n");
  BOOST_TEST(command("run echo --version -- a").out == "--version -- a\n");
  command("run -- sh -c 'kill -KILL $$'", -1);
  CHECK_HAS(command("run -- /no/such", 127).err, "cannot run /no/such");
  CHECK_HAS(command("run --mode fast -- true", 125).err,
            "is not one of fix, strict, audit, off; the default is fix");
  CHECK_HAS(command("run --mdoe strict -- true", 125).err, "no option --mdoe");
  CHECK_HAS(command("run", 125).err, "name a command");
  CHECK_HAS(command("run --help").out, "--report");
  BOOST_TEST(command("--version").out == "detshim " DETSHIM_VERSION "\n");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
