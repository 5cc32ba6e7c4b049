#include "common/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "kernel_db/database.h"

namespace detshim {
namespace {

// Lower case, without spaces.
std::string plain(std::string_view text) {
  std::string result;
  for (const unsigned char c : text) {
    if (!std::isspace(c)) result += static_cast<char>(std::tolower(c));
  }
  return result;
}

// The first ten are the library's, and the rest the scripts'.
constexpr std::array<std::string_view, 14> kNames{
    "DETSHIM_MODE",    "DETSHIM_REPORT", "DETSHIM_DB",       "DETSHIM_DISABLE", "DETSHIM_VERIFY",
    "DETSHIM_SCRATCH", "DETSHIM_LOG",    "DETSHIM_XLA",      "DETSHIM_CACHE",   "DETSHIM_INSPECT",
    "DETSHIM_BUILD",   "DETSHIM_PYTHON", "DETSHIM_PREBUILT", "DETSHIM_WERROR"};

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

std::optional<std::size_t> parse_size(const std::string& text) {
  std::size_t number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  const std::string_view unit(rest);
  if (unit.empty() || unit == "b") return number;
  const std::size_t prefix = std::string_view("kmg").find(unit[0]);
  if (prefix == std::string_view::npos ||
      (unit.size() > 1 && unit.substr(1) != "b" && unit.substr(1) != "ib")) {
    return std::nullopt;
  }
  const std::size_t shift = 10 * (prefix + 1);
  if (number > SIZE_MAX >> shift) return std::nullopt;
  return number << shift;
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

std::string rank_in_job() {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const char* rank = std::getenv(name)) return rank;
  }
  return "";
}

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
      throw std::invalid_argument("its tokens are %h, %p, %r, %q{VAR} and %%");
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

Settings read_settings(const char* const* environment) {
  Settings result;
  std::map<std::string_view, std::string_view> values;
  for (; environment && *environment; ++environment) {
    const std::string_view entry = *environment;
    const std::string_view name = entry.substr(0, entry.find('='));
    if (name == entry) continue;
    values.emplace(name, entry.substr(name.size() + 1));
    if (plain(name).starts_with("detshim") && std::ranges::count(kNames, name) == 0)
      result.unknown_names.push_back(describe_unknown(name));
  }
  const auto value = [&](const char* name) { return values[name]; };
  const auto choose = [&]<class Enum>(const char* name, const std::vector<std::string_view>& choices,
                                      Enum& setting) {
    const std::string word = plain(value(name));
    if (const auto found = std::ranges::find(choices, word); found != choices.end()) {
      setting = static_cast<Enum>(found - choices.begin());
    } else if (!word.empty()) {
      result.errors.push_back(fmt::format("{}={} is not one of {}; the default is {}", name, value(name),
                                          fmt::join(choices, ", "),
                                          choices[static_cast<std::size_t>(setting)]));
    }
  };
  choose("DETSHIM_MODE", {kModeNames.begin(), kModeNames.end()}, result.mode);
  choose("DETSHIM_LOG", {"quiet", "summary", "debug"}, result.log);
  choose("DETSHIM_XLA", {"flag", "rewrite"}, result.xla);
  if (!value("DETSHIM_CACHE").empty()) {
    result.cache_folder = plain(value("DETSHIM_CACHE")) == "off" ? "" : value("DETSHIM_CACHE");
  } else if (value("XDG_CACHE_HOME").starts_with('/')) {
    result.cache_folder = fmt::format("{}/detshim", value("XDG_CACHE_HOME"));
  } else if (value("HOME").starts_with('/')) {
    result.cache_folder = fmt::format("{}/.cache/detshim", value("HOME"));
  }
  if (const std::string size = plain(value("DETSHIM_SCRATCH")); !size.empty()) {
    if (const auto bytes = parse_size(size)) {
      result.scratch_bytes = *bytes;
    } else {
      result.errors.push_back(
          fmt::format("DETSHIM_SCRATCH={} is not a whole size such as 0, 512M or 2G; the default is {}M",
                      value("DETSHIM_SCRATCH"), result.scratch_bytes >> 20));
    }
  }
  std::size_t verify = 0;
  choose("DETSHIM_VERIFY", {"0", "1", "false", "true", "off", "on", "no", "yes"}, verify);
  result.verify = verify % 2 == 1;
  try {
    expand_report_path(value("DETSHIM_REPORT"));
    result.report_path = value("DETSHIM_REPORT");
  } catch (const std::invalid_argument& error) {
    result.errors.push_back(
        fmt::format("DETSHIM_REPORT={} cannot be used: {}", value("DETSHIM_REPORT"), error.what()));
  }
  result.inspection = Inspection::from_text(value("DETSHIM_INSPECT"));
  result.database_paths = split(value("DETSHIM_DB"), ":");
  result.disabled = split(value("DETSHIM_DISABLE"), ",: \t\n");
  return result;
}

}  // namespace detshim
