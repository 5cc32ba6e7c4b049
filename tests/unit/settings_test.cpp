#include "formats/settings.h"

#include <pwd.h>

#include <boost/test/unit_test.hpp>

#include "base/architectures.h"
#include "formats/library_variables.h"
#include "formats/setup.h"
#include "tests/support/process.h"

namespace detshim::test {
namespace {

using Words = std::vector<std::string>;

Settings with(std::string_view name, const char* value, const char* home = "HOME=/home/a") {
  const std::string entry = std::string(name) + "=" + value;
  return read_settings(std::array<const char*, 3>{entry.c_str(), home, nullptr}.data());
}

// The error for a value that must be refused.
std::string refusal(const char* name, const char* value, const char* home = "HOME=/home/a") {
  const Settings settings = with(name, value, home);
  BOOST_TEST_REQUIRE(settings.errors.size() == 1, name << "=" << value);
  BOOST_TEST((settings.refused == std::set<std::string>{name}));
  return settings.errors[0];
}

Setup noted(const std::string& entry) {
  return variables_that_change_bits(std::array<const char*, 2>{entry.c_str(), nullptr}.data());
}

}  // namespace

BOOST_AUTO_TEST_CASE(scratch_sizes) {
  for (const auto& [text, bytes] : {std::pair("0", 0UL),
                                    {"0.0", 0},
                                    {"0G", 0},
                                    {"4096B", 4096},
                                    {"4096 bytes", 4096},
                                    {"536870912", 512 << 20},
                                    {"512M", 512 << 20},
                                    {"512MiB", 512 << 20},
                                    {"512Mi", 512 << 20},
                                    {"512 MB", 512 << 20},
                                    {"1.5G", 1536 << 20},
                                    {".25gb", 256 << 20},
                                    {"0.1K", 102},
                                    {" 2 GiB\r\n", 2UL << 30},
                                    {"8kb", 8192},
                                    {" ", 384 << 20}}) {
    BOOST_TEST(with("DETSHIM_SCRATCH", text).scratch_bytes == bytes, text);
    BOOST_TEST(with("DETSHIM_SCRATCH", text).errors.empty(), text);
  }
  for (const char* text :
       {"-1", "-1G", "M", ".", "12X", "1MM", "1 2M", "1,5G", "1.2.3G", "1e3M", "inf", "on"})
    CHECK_HAS(refusal("DETSHIM_SCRATCH", text), "is not a size");
  for (const char* text : {"1", "1.5", "512", "4096", "1048575"})
    CHECK_HAS(refusal("DETSHIM_SCRATCH", text), std::string("has no unit: write ") + text + "M");
  CHECK_HAS(refusal("DETSHIM_SCRATCH", "99999999999999G"), "more than any GPU has");
}

BOOST_AUTO_TEST_CASE(every_word_for_off_turns_every_setting_off) {
  for (const char* off : {"off", "OFF", " Off ", "none", "None", "0", "no", "FALSE", "disabled"}) {
    const Settings settings =
        read_settings(std::array<const char*, 2>{"HOME=/home/a", nullptr}.data(), {{"DETSHIM_MODE", off},
                                                                                   {"DETSHIM_LOG", off},
                                                                                   {"DETSHIM_SCRATCH", off},
                                                                                   {"DETSHIM_VERIFY", off},
                                                                                   {"DETSHIM_CACHE", off},
                                                                                   {"DETSHIM_REPORT", off},
                                                                                   {"DETSHIM_DB", off},
                                                                                   {"DETSHIM_DISABLE", off}});
    BOOST_TEST((settings.errors.empty() && settings.mode == Mode::off && settings.log == LogLevel::quiet &&
                settings.scratch_bytes == 0 && !settings.verify),
               off);
    BOOST_TEST((settings.cache_folder.empty() && settings.report_path.empty() &&
                settings.database_paths.empty() && settings.disabled.empty()),
               off);
  }
  BOOST_TEST(with("DETSHIM_CACHE", "./off").cache_folder == "./off");
  CHECK_HAS(refusal("DETSHIM_XLA", "off"), "is not one of flag, rewrite");
}

BOOST_AUTO_TEST_CASE(a_word_for_on_is_never_a_path) {
  for (const char* on : {"1", "on", "Yes", " TRUE"}) {
    BOOST_TEST(with("DETSHIM_VERIFY", on).verify);
    BOOST_TEST((with("DETSHIM_MODE", on).mode == Mode::fix && with("DETSHIM_MODE", on).errors.empty()));
    BOOST_TEST(with("DETSHIM_CACHE", on).cache_folder == "/home/a/.cache/detshim");
    CHECK_HAS(refusal("DETSHIM_REPORT", on), "is not a path");
  }
  CHECK_HAS(refusal("DETSHIM_VERIFY", "2"), "is neither on");
}

BOOST_AUTO_TEST_CASE(a_tilde_is_a_home_in_every_path) {
  BOOST_TEST(with("DETSHIM_CACHE", "~").cache_folder == "/home/a");
  BOOST_TEST(with("DETSHIM_CACHE", " ~/My c ").cache_folder == "/home/a/My c");
  BOOST_TEST(with("DETSHIM_CACHE", "c/~").cache_folder == "c/~");
  BOOST_TEST(with("DETSHIM_CACHE", "~root/c").cache_folder == std::string(getpwnam("root")->pw_dir) + "/c");
  BOOST_TEST(with("DETSHIM_DB", "~/a.toml : b: ~").database_paths ==
             (Words{"/home/a/a.toml", "b", "/home/a"}));
  BOOST_TEST(expand_report_path(with("DETSHIM_REPORT", "~/%%.json", "HOME=/h%p").report_path) ==
             "/h%p/%.json");
  for (const char* name : {"DETSHIM_CACHE", "DETSHIM_REPORT", "DETSHIM_DB"}) {
    CHECK_HAS(refusal(name, "~/x", "HOME="), "HOME is not an absolute path");
    CHECK_HAS(refusal(name, "~no-such-user/x"), "no-such-user, who is not a user");
    CHECK_HAS(refusal(name, "$HOME/x"), "no shell has expanded");
  }
  BOOST_TEST(with("DETSHIM_CACHE", "$HOME/x").cache_folder.empty());
}

BOOST_AUTO_TEST_CASE(the_setup_tells_settings_apart_and_not_spellings) {
  const Setup usual = setup_of(Settings());
  for (const auto& [name, value] : {std::pair("DETSHIM_SCRATCH", "128M"),
                                    {"DETSHIM_XLA", "flag"},
                                    {"DETSHIM_MODE", "audit"},
                                    {"DETSHIM_DISABLE", "xla"}})
    BOOST_TEST((setup_of(with(name, value)) != usual), name);
  BOOST_TEST((setup_of(with("DETSHIM_SCRATCH", "0.375 GiB")) == usual));
  BOOST_TEST(
      (setup_of(with("DETSHIM_DISABLE", "xla,tf,xla")) == setup_of(with("DETSHIM_DISABLE", "tf xla"))));
}

BOOST_AUTO_TEST_CASE(the_setup_has_the_variables_that_change_bits_and_not_those_that_differ_by_rank) {
  for (const std::string name :
       {"TORCHINDUCTOR_SHAPE_PADDING", "TORCHINDUCTOR_MAX_AUTOTUNE", "NCCL_ALGO", "CUBLAS_WORKSPACE_CONFIG",
        "TF_CUDNN_RNN_USE_AUTOTUNE", "TORCH_CUDNN_SDPA_DEPRIORITIZED", "XLA_FLAGS", "NVIDIA_TF32_OVERRIDE",
        "TF_DETERMINISTIC_OPS", "TF_CUDNN_DETERMINISTIC"})
    BOOST_TEST((noted(name + "=a=b") == Setup{{"variable " + name, "a=b"}}), name);
  for (const std::string name : {"TORCHINDUCTOR_CACHE_DIR", "CUDNN_LOGDEST_DBG", "CUDNN_PATH", "NCCL_DEBUG",
                                 "CUDA_VISIBLE_DEVICES", "HOME"})
    BOOST_TEST(noted(name + "=1").empty(), name);
  const TemporaryFolder folder;
  for (const std::string start : {"XLA_FLAGS=", "CUDNN_ERRATA_JSON_FILE="}) {
    const Setup first = noted(start + folder.write("a", "--one"));
    BOOST_TEST((noted(start + folder.write("b", "--one")) == first));
    BOOST_TEST((noted(start + folder.write("a", "--two")) != first));
  }
}

BOOST_AUTO_TEST_CASE(the_setup_keeps_the_keys_and_values_of_stored_reports) {
  const Setup usual = setup_of(read_settings(nullptr));
  const Setup stored{{"disabled", ""}, {"mode", "fix"}, {"scratch", "402653184 bytes"}, {"xla", "flag"}};
  BOOST_TEST(std::ranges::includes(setup_of(with("DETSHIM_XLA", "flag")), stored));
  BOOST_TEST(usual.at("xla") == "rewrite");
  BOOST_TEST((setup_of(with("DETSHIM_DB", "/a.toml")) == usual));
}

BOOST_AUTO_TEST_CASE(every_library_variable_is_recorded_and_a_pinned_one_has_a_value_and_an_id) {
  for (const LibraryVariable& row : kLibraryVariables) {
    BOOST_TEST(noted(replaced(row.name, "*", "NEW") + "=1").size() == 1, row.name);
    if (row.pinning == Pinning::none) continue;
    BOOST_TEST(std::ranges::count(kBuiltInRemedies, row.id) == 1, row.name);
    BOOST_TEST((row.safe[0] || row.pinning == Pinning::among_xla_flags), row.name);
  }
}

BOOST_AUTO_TEST_CASE(only_an_unknown_name_gets_a_warning) {
  for (const Setting& setting : all_settings()) BOOST_TEST(with(setting.variable, "").unknown_names.empty());
  for (const char* name : {"DETSHIM_BUILD", "DETSHIM_ARCHITECTURES", kInspectionVariable})
    BOOST_TEST(with(name, "90").unknown_names.empty(), name);
  BOOST_TEST(with("DETSHIM_SCRACTH", "1").unknown_names ==
             Words{"DETSHIM_SCRACTH is not a setting; did you mean DETSHIM_SCRATCH?"});
  BOOST_TEST(with("DETSHIM_WHATEVER", "1").unknown_names == Words{"DETSHIM_WHATEVER is not a setting"});
}

BOOST_AUTO_TEST_CASE(the_default_cache_follows_xdg_and_needs_a_home) {
  BOOST_TEST(with("XDG_CACHE_HOME", "/x").cache_folder == "/x/detshim");
  BOOST_TEST(with("XDG_CACHE_HOME", "x").cache_folder == "/home/a/.cache/detshim");
  BOOST_TEST(with("XDG_CACHE_HOME", "", "HOME=").cache_folder.empty());
}

BOOST_AUTO_TEST_CASE(an_inspection_passes_whole_whatever_its_folder_is_called) {
  const Inspection sent{Inspection::Kind::hunt, UINT64_MAX, 3, "/a \"b\" \xff "};
  const Inspection got = with(kInspectionVariable, sent.to_text().c_str()).inspection;
  BOOST_TEST((got.kind == sent.kind && got.most_launches == UINT64_MAX && got.first_launches == 3));
  BOOST_TEST(got.folder == sent.folder);
  for (const char* text : {"", "1", "1 2 3 /a", "[true] /a", "[true,\"2\",3] /a"})
    BOOST_TEST((Inspection::from_text(text).kind == Inspection::Kind::none), text);
}

BOOST_AUTO_TEST_CASE(a_build_runs_on_its_generations_and_on_what_follows_its_last) {
  for (const int gpu : {75, 90, 100, 120}) BOOST_TEST(has_code_for(gpu, "75,90"), gpu);
  for (const int gpu : {70, 80, 86}) BOOST_TEST(!has_code_for(gpu, "75,90"), gpu);
  BOOST_TEST((has_code_for(86, "80,90") && !has_code_for(80, "86,90")));
  BOOST_TEST((has_code_for(90, "90a") && !has_code_for(100, "90a")));
  BOOST_TEST((has_code_for(103, "100f") && !has_code_for(120, "100f")));
  CHECK_HAS(no_code_for(80, "75,90"),
            "the GPU's sm_80, only for sm_75, sm_90; rebuild it with 'DETSHIM_ARCHITECTURES=75,90,80 ");
  CHECK_HAS(no_code_for(61, "90"), "any build needs sm_70 or later");
  CHECK_HAS(no_code_for(70, "90"), "using CUDA 12");
}

BOOST_AUTO_TEST_CASE(words_and_lists) {
  BOOST_TEST((with("DETSHIM_MODE", "OFF ").mode == Mode::off));
  BOOST_TEST(with("DETSHIM_DB", ":my dir/a.toml::b").database_paths ==
             (std::vector<std::string>{"my dir/a.toml", "b"}));
  const Settings settings = with("DETSHIM_DISABLE", "tf.bias_grad, xla");
  BOOST_TEST((settings.disables("tf.bias_grad.nhwc") && settings.disables("xla")));
  BOOST_TEST((!settings.disables("tf.bias_gradient") && !settings.disables("tf")));
}

}  // namespace detshim::test
