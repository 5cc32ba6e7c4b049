#include "formats/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <utility>

#include "base/text.h"
#include "formats/setting_values.h"
#include "kernel_db/database.h"

namespace detshim {
namespace {

// The first ten are the library's, and the rest the scripts'.
constexpr std::array<std::string_view, 15> kNames{
    "DETSHIM_MODE",    "DETSHIM_REPORT", "DETSHIM_DB",       "DETSHIM_DISABLE", "DETSHIM_VERIFY",
    "DETSHIM_SCRATCH", "DETSHIM_LOG",    "DETSHIM_XLA",      "DETSHIM_CACHE",   "DETSHIM_INSPECT",
    "DETSHIM_BUILD",   "DETSHIM_PYTHON", "DETSHIM_PREBUILT", "DETSHIM_WERROR",  "DETSHIM_ARCHITECTURES"};

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t best =
          std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == b[i - 1] ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

std::string describe_unknown(std::string_view name) {
  const auto distance = [lower = plain(name)](std::string_view known) {
    return edit_distance(lower, plain(known));
  };
  const std::string_view likely = std::ranges::min(kNames, {}, distance);
  return fmt::format("{} is not a setting{}", name,
                     distance(likely) <= 3 ? fmt::format("; did you mean {}?", likely) : "");
}

struct Launcher {
  const char* rank;
  const char* ranks;
};

// The innermost first: Slurm can start a torchrun on each node.
constexpr std::array<Launcher, 4> kLaunchers{{{"RANK", "WORLD_SIZE"},
                                              {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                              {"PMI_RANK", "PMI_SIZE"},
                                              {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};

std::string told_by_launcher(const char* Launcher::* variable) {
  const auto found =
      std::ranges::find_if(kLaunchers, [](const Launcher& one) { return std::getenv(one.rank) != nullptr; });
  const char* value = found == kLaunchers.end() ? nullptr : std::getenv(*found.*variable);
  return value ? value : "";
}

// `setting` holds the default. If one of the choices is `off`, any word for off means it, and any for on
// means the default.
template <class Enum, std::size_t N>
void choose(std::string_view text, const std::array<std::string_view, N>& choices, Enum& setting,
            std::optional<Enum> off = std::nullopt) {
  const auto is_on = parse_switch(text);
  if (const auto found = std::ranges::find(choices, plain(text)); found != choices.end()) {
    setting = static_cast<Enum>(found - choices.begin());
  } else if (!off || !is_on.has_value()) {
    throw std::invalid_argument(fmt::format("is not one of {}; the default is {}", fmt::join(choices, ", "),
                                            choices[static_cast<std::size_t>(setting)]));
  } else if (!*is_on) {
    setting = *off;
  }
}

std::string default_cache(const std::string& cache_home, const std::string& home) {
  if (cache_home.starts_with('/')) return cache_home + "/detshim";
  return home.starts_with('/') ? home + "/.cache/detshim" : "";
}

std::string expanded(std::string_view text, std::string_view home) {
  const Path path = parse_path(text, home);
  return path.home + path.rest;
}

std::string report_pattern(std::string_view text, std::string_view home) {
  if (const auto is_on = parse_switch(text)) {
    if (*is_on) throw std::invalid_argument("is not a path; name the file, such as report.json");
    return "";
  }
  const Path path = parse_path(text, home);
  expand_report_path(path.rest);
  return replaced(path.home, "%", "%%") + path.rest;
}

}  // namespace

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string rank_in_job() { return told_by_launcher(&Launcher::rank); }
std::string ranks_in_job() { return told_by_launcher(&Launcher::ranks); }

std::string expand_report_path(std::string_view pattern) {
  std::string path;
  for (std::size_t at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%')) {
    path += pattern.substr(0, at);
    pattern.remove_prefix(at + 1);
    const std::size_t length = pattern.starts_with("q{") ? pattern.find('}') + 1 : 1;
    const std::string_view token = pattern.substr(0, length);
    if (token == "h") {
      utsname system{};
      uname(&system);
      path += system.nodename;
    } else if (token == "p" || token == "%") {
      path += token == "p" ? std::to_string(getpid()) : "%";
    } else if (token == "r") {
      path += rank_in_job().empty() ? "0" : rank_in_job();
    } else if (token.starts_with("q{")) {
      const char* value = std::getenv(std::string(token.substr(2, length - 3)).c_str());
      path += value ? value : "";
    } else {
      throw std::invalid_argument("cannot be used: its tokens are %h, %p, %r, %q{VAR} and %%");
    }
    pattern.remove_prefix(length);
  }
  return path.append(pattern);
}

std::string Inspection::to_text() const {
  return fmt::format("{} {} {} {}", static_cast<int>(kind), most_launches, first_launches, folder);
}

Inspection Inspection::from_text(std::string_view text) {
  std::array<std::uint64_t, 3> numbers{};
  for (std::uint64_t& number : numbers) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end == text.end()) return {};
    text = {end + 1, text.end()};
  }
  return {numbers[0] == 1 ? Kind::check : Kind::hunt, numbers[1], numbers[2], std::string(text)};
}

bool Settings::disables(std::string_view id) const {
  return std::ranges::any_of(disabled, [id](const std::string& selector) { return selects(selector, id); });
}

std::vector<std::string> Settings::unknown_ids(const Database& database) const {
  std::vector<std::string> unknown;
  for (const std::string& selector : disabled) {
    const auto selected = [&selector](std::string_view id) { return selects(selector, id); };
    if (std::ranges::none_of(database.signatures(), selected, &Signature::id) &&
        std::ranges::none_of(kBuiltInRemedies, selected))
      unknown.push_back(fmt::format("DETSHIM_DISABLE: no id is or starts with '{}'", selector));
  }
  return unknown;
}

Environment variables_in(const char* const* environment) {
  Environment variables;
  for (; environment && *environment; ++environment) {
    const std::string_view entry = *environment;
    if (const std::size_t sign = entry.find('='); sign != std::string_view::npos)
      variables.emplace(entry.substr(0, sign), entry.substr(sign + 1));
  }
  return variables;
}

Settings read_settings(const char* const* environment, Environment options) {
  Settings result;
  Environment values = std::move(options);
  values.merge(variables_in(environment));
  for (const auto& [name, value] : values) {
    if (plain(name).starts_with("detshim") && std::ranges::count(kNames, name) == 0)
      result.unknown_names.push_back(describe_unknown(name));
  }
  // An empty value counts as none.
  const auto read = [&](const char* name, const auto& parse) {
    try {
      if (const std::string_view text = trimmed(values[name]); !text.empty()) parse(text);
    } catch (const std::invalid_argument& error) {
      result.errors.push_back(fmt::format("{}={} {}", name, values[name], error.what()));
      result.refused.insert(name);
    }
  };
  const std::string& home = values["HOME"];
  using Text = std::string_view;
  read("DETSHIM_MODE", [&](Text text) { choose(text, kModeNames, result.mode, {Mode::off}); });
  read("DETSHIM_LOG", [&](Text text) {
    choose(text, std::array<Text, 3>{"quiet", "summary", "debug"}, result.log, {LogLevel::quiet});
  });
  read("DETSHIM_XLA", [&](Text text) { choose(text, kXlaNames, result.xla); });
  read("DETSHIM_SCRATCH", [&](Text text) { result.scratch_bytes = parse_size(text); });
  read("DETSHIM_VERIFY", [&](Text text) {
    const auto is_on = parse_switch(text);
    if (!is_on.has_value())
      throw std::invalid_argument("is neither on (1, yes, true) nor off (0, no, false)");
    result.verify = *is_on;
  });
  result.cache_folder = default_cache(values["XDG_CACHE_HOME"], home);
  read("DETSHIM_CACHE", [&](Text text) {
    const auto is_on = parse_switch(text);
    if (is_on == true) return;
    // Whoever names another folder does not want the default one filled, even if that name is bad.
    result.cache_folder.clear();
    if (!is_on.has_value()) result.cache_folder = expanded(text, home);
  });
  read("DETSHIM_REPORT", [&](Text text) { result.report_path = report_pattern(text, home); });
  read("DETSHIM_DB", [&](Text text) {
    for (const std::string& part : split(text, ":")) {
      if (!trimmed(part).empty() && parse_switch(part) != false)
        result.database_paths.push_back(expanded(part, home));
    }
  });
  read("DETSHIM_DISABLE", [&](Text text) {
    if (parse_switch(text) != false) result.disabled = split(text, ",: \t\r\n");
  });
  result.inspection = Inspection::from_text(values["DETSHIM_INSPECT"]);
  return result;
}

}  // namespace detshim
