// Steering XLA and other libraries through the variables that they read.
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

const std::string kFlag = "--xla_gpu_deterministic_ops";
const std::string kRead = kContext + "enter libxla.so";

}  // namespace

BOOST_AUTO_TEST_CASE(the_flag_is_merged_with_what_is_set_when_xla_reads_it) {
  const Output output = probe("setenv XLA_FLAGS=--from_script " + kRead, "XLA_FLAGS=--from_shell");
  CHECK_HAS(output.out, "[" + kFlag + "=true --from_script]");
  CHECK_HAS(output.err, "steered          1  xla: added " + kFlag);
  CHECK_HAS(probe("setenv XLA_FLAGS " + kRead).out, "[" + kFlag + "=true ]");
  CHECK_LACKS(probe(kContext).err, "xla");
}

BOOST_AUTO_TEST_CASE(scatters_are_left_to_the_rewriter_only_on_request_and_in_an_xla_that_allows_it) {
  const std::string read = kContext + "enter libnew_xla.so";
  CHECK_HAS(probe(read, "DETSHIM_XLA=rewrite").out,
            kFlag + "=true --xla_disable_hlo_passes=scatter_expander");
  CHECK_LACKS(probe(read).out, "passes");
  CHECK_LACKS(probe(read, "DETSHIM_XLA=rewrite DETSHIM_DISABLE=rewrite").out, "passes");
  CHECK_LACKS(probe(kRead, "DETSHIM_XLA=rewrite").out, "passes");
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
