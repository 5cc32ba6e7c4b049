// The detshim command, as a user runs it.
#define BOOST_TEST_MODULE cli
#include <boost/test/unit_test.hpp>
#include <nlohmann/json.hpp>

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
  CHECK_HAS(command("db check " + binary).out, "14 flagged kernels have no signature");
  CHECK_HAS(command("scan " + binary).out, "\\x0a\\x1b\\xff");
  BOOST_TEST(nlohmann::json::accept(command("scan --json " + binary).out));
  const std::string draft = write("draft.toml", command("db draft " + binary).out);
  CHECK_HAS(command("db check " + draft + " " + binary).out, " 0 flagged kernels have no signature");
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
