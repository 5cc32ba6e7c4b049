// The DETSHIM_* environment variables.
#pragma once

#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/lasting.h"
#include "base/text.h"
#include "formats/inspection.h"
#include "formats/job.h"
#include "formats/remedy_ids.h"

namespace detshim {

using Environment = std::map<std::string, std::string>;

enum class Mode : std::uint8_t { fix, strict, audit, off };
inline constexpr std::array<std::string_view, 4> kModeNames{"fix", "strict", "audit", "off"};

enum class LogLevel : std::uint8_t { quiet, summary, debug };
inline constexpr std::array<std::string_view, 3> kLogNames{"quiet", "summary", "debug"};

// How XLA's scatters are made deterministic.
enum class XlaScatters : std::uint8_t { flag, rewrite };
inline constexpr std::array<std::string_view, 2> kXlaNames{"flag", "rewrite"};

inline constexpr std::size_t kDefaultScratch = std::size_t{384} << 20;

// A setting is a row here. Its field, parser, option, help, completion and entry in the report follow. So
// does its place in the manual, once you run: cmake --build build --target manual
//
//   type, field of Settings, default, kind of value (formats/setting_values.h),
//   variable, flag, its key in a report's setup if it changes bits and else null, where docs/ says more,
//   help
// clang-format off
#define DETSHIM_SETTINGS(X) \
  X(Mode, mode, Mode::fix, Choice<kModeNames>, \
    "DETSHIM_MODE", "--mode", "mode", "reports.md#modes", \
    "`fix` applies the remedies, `strict` also stops at what it cannot fix, and `audit` only reports") \
  X(std::string, report_path, , PathPattern, \
    "DETSHIM_REPORT", "--report", nullptr, "reports.md#report-files", \
    "Where to write a JSON report: `%h` is the host, `%p` the process, `%r` the rank, `%q{VAR}` a variable") \
  X(std::vector<std::string>, database_paths, , SignaturePaths, \
    "DETSHIM_DB", "--db", "database", "signatures.md", \
    "More signature files or folders, separated by colons") \
  X(std::vector<std::string>, disabled, , Ids, \
    "DETSHIM_DISABLE", "--disable", "disabled", "usage.md#ids", \
    "Ids of remedies to leave alone, separated by commas") \
  X(std::string, lock_path, , FilePath, \
    "DETSHIM_LOCK", "--lock", "lock", "tuning.md#the-lock-file", \
    "A lock file from `detshim tune`, whose winners the tuners then take") \
  X(bool, verify, false, Switch, \
    "DETSHIM_VERIFY", "--verify", nullptr, "signatures.md#verification", \
    "Also run the original of each redirected or rewritten kernel, and compare") \
  X(std::size_t, scratch_bytes, kDefaultScratch, Size, \
    "DETSHIM_SCRATCH", "--scratch", "scratch", "usage.md#scratch", \
    "GPU memory to reserve in each CUDA context, such as `0`, `512M` or `1.5G`") \
  X(LogLevel, log, LogLevel::summary, Choice<kLogNames>, \
    "DETSHIM_LOG", "--log", nullptr, "reports.md#the-summary", \
    "`quiet` prints errors only; `debug` adds each kernel's name, parameter sizes and verdict") \
  X(XlaScatters, xla, XlaScatters::rewrite, Choice<kXlaNames>, \
    "DETSHIM_XLA", "--xla", "xla", "rewriter.md#xla", \
    "`flag` leaves all scatters to XLA's determinism flag, which is far slower") \
  X(std::string, cache_folder, "~/.cache/detshim", CacheFolder, \
    "DETSHIM_CACHE", "--cache", nullptr, "usage.md#the-cache", \
    "The folder for rewritten kernels, or `off`. The default follows `XDG_CACHE_HOME`")
// clang-format on

struct Settings {
#define DETSHIM_FIELD(Type, field, initial, ...) Type field{initial};
  DETSHIM_SETTINGS(DETSHIM_FIELD)
#undef DETSHIM_FIELD
  Inspection inspection;
  // A bad value is described here, and its variable is named in `refused`.
  std::vector<std::string> errors;
  std::set<std::string> refused;
  std::vector<std::string> unknown_names;  // each with the likely one

  [[nodiscard]] bool disables(std::string_view id) const;
  [[nodiscard]] bool leaves_alone(std::string_view id) const { return mode == Mode::audit || disables(id); }

  // An error for each of `disabled` that selects neither a signature nor a built-in remedy.
  [[nodiscard]] std::vector<std::string> unknown_ids(const auto& database) const {
    std::vector<std::string_view> ids;
    ids.reserve(database.signatures().size());
    for (const auto& signature : database.signatures()) ids.emplace_back(signature.id);
    return unknown_among(std::move(ids));
  }

 private:
  [[nodiscard]] std::vector<std::string> unknown_among(std::vector<std::string_view> ids) const;
};

// A row of the table, for code that treats all settings alike.
struct Setting {
  const char* variable;
  const char* flag;
  const char* setup_key;
  const char* page;
  const char* help;  // with code in backticks
  std::string_view placeholder;
  std::span<const std::string_view> choices;
  bool repeats;  // its option can be repeated, to make a list with colons

  // Empty `text` gives the default. Throws std::invalid_argument.
  void (*read)(std::string_view text, const Environment& environment, Settings& settings);
  std::string (*text)(const Settings& settings);
  // Its text with absolute paths. Empty if it has none.
  std::string (*absolute)(const Settings& settings);
  std::optional<std::string> (*in_setup)(const Settings& settings);

  [[nodiscard]] bool changes_bits() const { return setup_key != nullptr; }
  [[nodiscard]] bool is_switch() const { return placeholder.empty() && choices.empty(); }
};

std::span<const Setting> all_settings();

// `environment` is a null-ended list of NAME=value.
Environment variables_in(const char* const* environment);

// The command's `options` take the place of the variables of their names.
[[gnu::cold]] Settings read_settings(const char* const* environment, Environment options = {});

// This process's settings, read at first use, so a script can still set them before it loads its framework.
inline const Settings& settings() {
  struct Current {
    Settings settings = read_settings(environ);
  };
  return immortal<Current>().settings;
}

}  // namespace detshim
