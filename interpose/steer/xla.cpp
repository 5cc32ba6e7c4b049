#include "interpose/steer/xla.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <iterator>
#include <sstream>

#include "base/formatted.h"
#include "formats/settings.h"
#include "interpose/launch/observers.h"
#include "interpose/launch/xla_kernels.h"
#include "interpose/report/summary.h"
#include "interpose/steer/xla_passes.h"

namespace detshim {
namespace {

constexpr char kFlagName[] = "xla_gpu_deterministic_ops";
constexpr std::string_view kFlag = "--xla_gpu_deterministic_ops";
// Every XLA with a GPU back end has this flag, so it tells an old XLA from some other reader of the variable.
constexpr char kOlderFlagName[] = "xla_gpu_cuda_data_dir";

// An XLA with this flag has the pass that xla_passes.h steers, and names its scatter kernels as
// is_xla_scatter() expects. JAX reads the flags in one library and has the passes in another.
constexpr char kExpanderFlagName[] = "xla_gpu_enable_scatter_determinism_expander";
constexpr char kExpanderType[] = "N3xla26ScatterDeterminismExpanderE";
// JAX 0.5.3 has this flag. JAX 0.4.38 has not, and takes each complex sum through local memory.
constexpr char kLaterFlagName[] = "xla_gpu_experimental_pack_dot_operands_along_k_dimension";

// Line information puts the PTX into each cubin.
constexpr std::string_view kPtxFlag = "--xla_gpu_generate_line_info";
// No pass has this name. It goes into the key of JAX's compilation cache, whose programs have their scatters
// as one release of detshim chose.
constexpr std::string_view kCacheKeyFlag = "--xla_disable_hlo_passes=detshim-" DETSHIM_VERSION;

// With less, the rewriter cannot redo a scatter that overflows its table.
constexpr std::size_t kLeastScratch = 4 << 20;

constexpr char kGraphsFlagName[] = "xla_gpu_enable_command_buffer";

// XLA aborts on a flag that it does not know. Those that it knows are string constants in its binary.
template <std::size_t N>
bool has_constant(const Module& module, const char (&text)[N]) {
  return std::ranges::any_of(module.constants, [&text](std::string_view segment) {
    return memmem(segment.data(), segment.size(), text, N) != nullptr;
  });
}

// A value that does not start with a dash names a file of flags.
std::optional<std::string> flags_in(std::string_view value) {
  const std::size_t start = value.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos || value[start] == '-') return std::string(value);
  std::ifstream file{std::string(value)};
  if (!file) return std::nullopt;
  return std::string(std::istreambuf_iterator<char>(file), {});
}

// The last word with which the user sets `flag`, or an empty one.
std::string users_setting(const std::string& flags, std::string_view flag) {
  std::string setting;
  std::istringstream words(flags);
  for (std::string word; words >> word;) {
    if (word.substr(0, word.find('=')) == flag) setting = word;
  }
  return setting;
}

// XLA takes a stored winner before it considers the flag.
void report_stored_winners(const std::string& flags) {
  std::istringstream words(flags);
  for (std::string word; words >> word;) {
    constexpr std::string_view kCache = "--xla_gpu_per_fusion_autotune_cache_dir=";
    if (word.starts_with(kCache) && word.find_first_not_of("\"'", kCache.size()) != std::string::npos &&
        !count_if_left_alone(kXlaCacheSteering)) {
      tally(Outcome::not_fixed, kXlaCacheSteering,
            formatted("your {} in XLA_FLAGS is kept, and its winners may have been timed", word))
          .add();
    }
  }
}

bool turns_on(std::string setting) {
  std::erase_if(setting, [](char c) { return c == '"' || c == '\''; });
  const std::string value = setting.substr(std::min(setting.find('='), setting.size()));
  return value.empty() || value == "=1" || strcasecmp(value.c_str(), "=true") == 0;
}

// XLA aborts if it is given both lists of passes.
bool may_disable_passes(const std::string& flags) {
  return users_setting(flags, "--xla_enable_hlo_passes_only").empty();
}

bool may_rewrite_scatters(const std::string& flags) {
  const std::string ptx = users_setting(flags, kPtxFlag);
  // Only its name tells a scatter that assigns.
  return settings().xla == XlaScatters::rewrite && !settings().disables(kRewriting) &&
         settings().scratch_bytes >= kLeastScratch && (ptx.empty() || turns_on(ptx)) &&
         may_disable_passes(flags) && flags.find("rename_fusions") == std::string::npos;
}

std::optional<std::string> with_determinism(const char* value, const Module& reader) {
  if (!has_constant(reader, kFlagName)) {
    if (has_constant(reader, kOlderFlagName)) {
      unsteered_xla.store(&tally(settings().disables(kXlaSteering) ? Outcome::disabled : Outcome::not_fixed,
                                 kXlaSteering, formatted("{} is too old for {}", reader.file_name(), kFlag)));
    }
    return std::nullopt;
  }
  if (count_if_left_alone(kXlaSteering)) return std::nullopt;
  const auto flags = flags_in(value ? value : "");
  if (!flags) {
    tally(Outcome::not_fixed, kXlaSteering, formatted("XLA_FLAGS names {}, which cannot be read", value))
        .add();
    return std::nullopt;
  }
  report_stored_winners(*flags);
  if (const std::string setting = users_setting(*flags, kFlag); !setting.empty()) {
    tally(turns_on(setting) ? Outcome::steered : Outcome::not_fixed, kXlaSteering,
          formatted("your {} in XLA_FLAGS is kept", setting))
        .add();
    return std::nullopt;
  }
  const bool has_sort = has_constant(reader, kExpanderFlagName);
  const bool may_rewrite = has_sort && may_rewrite_scatters(*flags);
  // Even if nothing is rewritten, because the flag's sort gets some scatters wrong.
  const bool is_steered =
      has_sort && has_constant(reader, kExpanderType) &&
      steer_scatter_passes(reader, {.is_on = may_rewrite, .complex = has_constant(reader, kLaterFlagName)});
  // Also without the passes, because a cache may hold what they spared.
  if (may_rewrite) scatters_are_rewritten.store(true);
  tally(Outcome::steered, kXlaSteering,
        formatted("added {}=true to XLA_FLAGS{}", kFlag,
                  is_steered && may_rewrite ? ", and left scatters that add or assign to the rewriter" : ""))
      .add();
  // Ours go first: XLA stops reading at a word that is not a flag.
  if (may_rewrite) return formatted("{}=true {}=true {} {}", kFlag, kPtxFlag, kCacheKeyFlag, *flags);
  if (has_sort && may_disable_passes(*flags))
    return formatted("{}=true {}-flag {}", kFlag, kCacheKeyFlag, *flags);
  return formatted("{}=true {}", kFlag, *flags);
}

}  // namespace

std::optional<std::string> steer_xla_flags(const char* value, const Module& reader) {
  auto steered = with_determinism(value, reader);
  if (!is_inspecting() || !has_constant(reader, kGraphsFlagName)) return steered;
  // In graphs, its kernels could be neither compared nor replayed.
  const auto flags = steered ? steered : flags_in(value ? value : "");
  return flags ? std::optional(formatted("--{}= {}", kGraphsFlagName, *flags)) : std::nullopt;
}

}  // namespace detshim
