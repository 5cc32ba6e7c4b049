// Steering XLA and other libraries through the variables that they read.
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

const std::string kFlag = "--xla_gpu_deterministic_ops";
const std::string kRead = kContext + "enter libxla.so";

const std::string kSpared = "sorting spares, looping spares, the CPU's expands";
const std::string kExpanded = "sorting expands, looping expands, the CPU's expands";

// The settings that give fake_xla_passes.cpp its scatter. The combiner's parameters are %old and %new.
std::string scatter(const std::string& type, const std::string& root,
                    const std::string& updates = "[9000,64]", const std::string& output = "[300,64]") {
  const auto line = [&](const std::string& name, const std::string& rest) {
    return (root == name || root == rest ? "  ROOT " : "  ") + name + " = " + type + "[] " + rest +
           ", metadata={op_name=\"a(b)\"}\n";
  };
  const std::string combiner = "%region (old: f32[], new: f32[]) -> f32[] {\n" +
                               line("%old", "parameter(0)") + line("%new", "parameter(1)") +
                               (root.starts_with('%') ? "" : line("%root", root)) + "}";
  return "FAKE_SCATTER=" + quoted("%s = " + type + output + "{1,0} scatter(%a, %b, %c), to_apply=%region") +
         " FAKE_UPDATES=" + quoted("%c = " + type + updates + "{1,0} parameter(2)") +
         " FAKE_COMBINER=" + quoted(combiner) + " ";
}

const std::string kSum = "add(%old,%new)";

Output compile(const std::string& settings, const std::string& kind = "hidden") {
  return probe(kContext + "enter lib" + kind + "_xla.so", settings);
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_flag_is_merged_with_what_is_set_when_xla_reads_it) {
  const Output output = probe("setenv XLA_FLAGS=--from_script " + kRead, "XLA_FLAGS=--from_shell");
  CHECK_HAS(output.out, "[" + kFlag + "=true --from_script]");
  CHECK_HAS(output.err, "steered          1  xla: added " + kFlag);
  CHECK_HAS(probe("setenv XLA_FLAGS " + kRead).out, "[" + kFlag + "=true ]");
  CHECK_LACKS(probe(kContext).err, "xla");
}

BOOST_AUTO_TEST_CASE(the_passes_are_steered_only_where_their_symbols_are_found) {
  for (const char* kind : {"exported", "hidden"}) {
    const Output output = compile(scatter("f32", kSum), kind);
    CHECK_HAS(output.out, kSpared);
    CHECK_HAS(output.out,
              kFlag + "=true --xla_gpu_generate_line_info=true --xla_disable_hlo_passes=detshim-");
    CHECK_HAS(output.err, "to the rewriter");
  }
  const Output stripped = compile(scatter("f32", kSum), "stripped");
  CHECK_HAS(stripped.out, kExpanded);
  CHECK_HAS(stripped.out, kFlag);
  CHECK_LACKS(stripped.err, "to the rewriter");
}

BOOST_AUTO_TEST_CASE(each_xla_of_a_process_is_steered_however_often_it_reads_its_flags) {
  const Output output =
      probe(kContext + "enter libhidden_xla.so enter libexported_xla.so enter libhidden_xla.so",
            scatter("f32", kSum));
  BOOST_TEST(distinct_lines(output.out.substr(output.out.find('['))).size() == 1, output.out);
  CHECK_HAS(output.out, kSpared);
}

BOOST_AUTO_TEST_CASE(all_scatters_stay_with_the_flag_on_request_or_if_the_rewriter_could_not_work) {
  for (const char* setting :
       {"DETSHIM_XLA=flag", "DETSHIM_DISABLE=rewrite", "DETSHIM_SCRATCH=3M",
        "XLA_FLAGS=--xla_gpu_deterministic_ops", "XLA_FLAGS=--xla_gpu_generate_line_info=false",
        "XLA_FLAGS=--xla_enable_hlo_passes_only=a", "XLA_FLAGS=--xla_disable_hlo_passes=rename_fusions"}) {
    const Output output = compile(scatter("f32", kSum) + setting);
    CHECK_HAS(output.out, kExpanded);
    CHECK_LACKS(output.out, "line_info=true");
  }
  CHECK_HAS(compile(scatter("f32", kSum) + "DETSHIM_XLA=rewrite").out, kSpared);
  CHECK_HAS(compile(scatter("f32", kSum) + "FAKE_INDICES=1").out, "sorting spares, looping expands");
}

BOOST_AUTO_TEST_CASE(only_sums_and_assignments_that_the_rewriter_takes_are_spared) {
  for (const std::string& spared :
       {scatter("bf16", "add(%new,%old)"), scatter("c64", "%new"), scatter("f64", "subtract(%old,%new)"),
        scatter("s32", "subtract(%old,%new)"), scatter("s8", "%new"), scatter("f32", kSum, "[<=9000,64]"),
        scatter("f32", "add(f32[] %old, f32[] %new)"), scatter("f32", kSum, "[65536,65536]")})
    BOOST_TEST(has(compile(spared).out, kSpared), spared);
  for (const std::string& expanded :
       {scatter("f32", "multiply(%old,%new)"), scatter("f32", "%old"), scatter("f32", "call(%old,%new)"),
        scatter("f8e4m3fn", kSum), scatter("s4", "%new"), scatter("c128", "%new"), scatter("c64", kSum),
        scatter("bf16", kSum) + "FAKE_GPUS=3", scatter("(f32", kSum), scatter("f32", "%new", "[65536,65536]"),
        scatter("f32", kSum, "[?,64]"), scatter("f32", kSum, "[9000"),
        scatter("f32", kSum) + "FAKE_COMBINER=", scatter("f32", kSum) + "FAKE_SCATTER="})
    BOOST_TEST(has(compile(expanded).out, kExpanded), expanded);
}

BOOST_AUTO_TEST_CASE(tiny_and_very_sparse_scatters_are_sorted_but_never_looped) {
  CHECK_HAS(compile(scatter("f32", kSum, "[256]")).out, "sorting expands, looping spares");
  const std::string indices = "FAKE_INDICES=1000000";
  CHECK_HAS(compile(scatter("f32", kSum, "[1000000]", "[900000000]") + indices).out,
            "sorting expands, looping spares");
  CHECK_HAS(compile(scatter("f32", kSum, "[1000000]", "[9000000]") + indices).out, kSpared);
  CHECK_HAS(compile(scatter("f32", kSum, "[1000000,16]", "[900000000,16]") + indices).out, kSpared);
}

BOOST_AUTO_TEST_CASE(what_xlas_sort_would_get_wrong_becomes_a_loop) {
  for (const std::string& looped :
       {scatter("f32", "subtract(%new,%old)"), scatter("f32", "add(%old,%old)"), scatter("f32", "sine(%old)"),
        scatter("f32", "divide(%old,%new)"),
        scatter("s32", "subtract(%old,%new)") +
            "FAKE_SCATTER='%s = s32[9,9]{1,0} scatter(%a, %b, %c), indices_are_sorted=true'",
        scatter("f8e4m3fn", "subtract(%old,%new)")})
    BOOST_TEST(has(compile(looped).out, "sorting spares, looping expands"), looped);
  const std::string flag = "DETSHIM_XLA=flag";
  CHECK_HAS(compile(scatter("f32", "subtract(%old,%new)") + flag).out, "sorting spares, looping expands");
  CHECK_HAS(compile(scatter("f32", "%new") + flag).out, kExpanded);
}

BOOST_AUTO_TEST_CASE(a_librarys_own_variables_are_pinned_unless_the_user_set_them) {
  for (const auto& [library, variable, value] :
       {std::tuple<std::string, std::string, std::string>("cublas", "CUBLAS_WORKSPACE_CONFIG", ":4096:8"),
        {"tensorflow", "TF_CUDNN_RNN_USE_AUTOTUNE", "false"}}) {
    const std::string read = kContext + "enter lib" + library + ".so";
    const Output pinned = probe(read);
    CHECK_HAS(pinned.out, "[" + value + "]");
    CHECK_HAS(pinned.err, "set " + variable);
    const Output kept = probe(read, variable + "=1");
    CHECK_HAS(kept.out, "[1]");
    CHECK_HAS(kept.err, "NOT FIXED");
    CHECK_HAS(probe(read, "DETSHIM_MODE=audit").out, "[unset]");
  }
}

BOOST_AUTO_TEST_CASE(a_reader_is_not_taken_for_the_library_that_had_its_addresses) {
  const Output output =
      probe(kContext +
            "enter-and-close libbystander.so enter libcublas.so enter libbystander.so enter libbystander.so");
  CHECK_HAS(output.out, "[unset]\n[:4096:8]\n[unset]\n[unset]");
}

BOOST_AUTO_TEST_CASE(a_file_of_flags_is_merged_too) {
  const TemporaryFolder folder;
  const std::string path = folder.write("flags", "--a\n--b");
  CHECK_HAS(probe(kRead, "XLA_FLAGS=" + path).out, "[" + kFlag + "=true --a\n--b]");
  const Output missing = probe(kRead, "XLA_FLAGS=/no/file");
  CHECK_HAS(missing.out, "[/no/file]");
  CHECK_HAS(missing.err, "NOT FIXED");
}

BOOST_AUTO_TEST_CASE(the_users_own_setting_is_kept) {
  for (const auto& [value, label] :
       {std::pair("=false", "NOT FIXED"), {"=0", "NOT FIXED"}, {"=True", "steered"}, {"", "steered"}}) {
    const Output output = probe(kRead, "XLA_FLAGS=" + kFlag + value);
    CHECK_HAS(output.out, "[" + kFlag + value + "]");
    CHECK_HAS(output.err, label);
  }
}

BOOST_AUTO_TEST_CASE(a_cache_of_winners_that_the_user_names_is_reported) {
  const std::string cache = "XLA_FLAGS=--xla_gpu_per_fusion_autotune_cache_dir=";
  CHECK_HAS(probe(kRead, cache + "/winners").err, "NOT FIXED        1  xla.cache");
  CHECK_LACKS(probe(kRead, cache).err, "xla.cache");
}

BOOST_AUTO_TEST_CASE(only_an_xla_that_knows_the_flag_gets_it) {
  const std::string old = kContext + "enter libold_xla.so ";
  const Output unused = probe(old + kLaunch, "XLA_FLAGS=--a DETSHIM_MODE=strict");
  CHECK_HAS(unused.out, "[--a]");
  CHECK_LACKS(unused.err, "too old");
  CHECK_HAS(probe(old + kRewritable + kLaunch).err, "NOT FIXED        1  xla: libold_xla.so is too old");
  CHECK_HAS(probe(kRead, "XLA_FLAGS=--a DETSHIM_DISABLE=xla").out, "[--a]");
  CHECK_HAS(probe(kRead, "XLA_FLAGS=--a DETSHIM_MODE=off").out, "[--a]");
}

}  // namespace detshim::test
