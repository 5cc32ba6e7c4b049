#include "formats/setting_values.h"

#include <fmt/ranges.h>
#include <pwd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "base/formatted.h"
#include "base/text.h"
#include "formats/job.h"

namespace detshim {
namespace {

// The power of two that a unit stands for.
std::optional<int> exponent_of(std::string_view unit) {
  if (unit == "b" || unit == "byte" || unit == "bytes") return 0;
  const std::size_t prefix = std::string_view("kmgt").find(unit[0]);
  constexpr std::array<std::string_view, 4> kEndings{"", "b", "i", "ib"};
  if (prefix == std::string_view::npos || std::ranges::count(kEndings, unit.substr(1)) == 0)
    return std::nullopt;
  return 10 * (prefix + 1);
}

std::string home_of(const std::string& user) {
  passwd entry{};
  passwd* found = nullptr;
  std::string strings(16384, '\0');
  getpwnam_r(user.c_str(), &entry, strings.data(), strings.size(), &found);
  if (!found) throw std::invalid_argument(formatted("names the home of {}, who is not a user here", user));
  return entry.pw_dir;
}

// Whether `text` turns something on or off. Nothing for any other word.
std::optional<bool> parse_switch(std::string_view text) {
  constexpr std::array<std::string_view, 6> kOff{"0", "off", "no", "false", "none", "disabled"};
  constexpr std::array<std::string_view, 5> kOn{"1", "on", "yes", "true", "enabled"};
  const std::string word = plain(text);
  if (std::ranges::count(kOff, word) > 0) return false;
  if (std::ranges::count(kOn, word) > 0) return true;
  return std::nullopt;
}

std::size_t parse_size(std::string_view text) {
  if (parse_switch(text) == false) return 0;
  const std::string whole = plain(text);
  const std::string_view digits = std::string_view(whole).substr(0, whole.find_first_not_of("0123456789."));
  const std::string_view unit = trimmed(std::string_view(whole).substr(digits.size()));
  // As an integer, because reading a double would make every process load libm.
  const std::size_t point = std::min(digits.find('.'), digits.size());
  const std::string joined = std::string(digits).erase(point, 1);
  std::uint64_t integer = 0;
  const auto [end, error] = std::from_chars(joined.data(), joined.data() + joined.size(), integer);
  auto number = static_cast<double>(integer);
  for (std::size_t place = point; place < joined.size(); ++place) number /= 10;
  const auto exponent = unit.empty() ? 0 : exponent_of(unit);
  if (error == std::errc::invalid_argument || end != joined.data() + joined.size() || !exponent)
    throw std::invalid_argument("is not a size such as 0, 512M or 1.5G");
  // So many megabytes fit no GPU, so from here on a bare number can only be bytes.
  constexpr double kLeastBareBytes = 1 << 20;
  if (unit.empty() && number > 0 && number < kLeastBareBytes)
    throw std::invalid_argument(formatted("has no unit: write {0}M, {0}G, or {0}B for bytes", digits));
  const double bytes = number * static_cast<double>(std::uint64_t{1} << *exponent);
  if (error != std::errc() || bytes > 0x1p50) throw std::invalid_argument("is more than any GPU has");
  return static_cast<std::size_t>(bytes);
}

std::string value_in(const Environment& environment, const char* name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

struct TypedPath {
  std::string home;  // empty if the path did not start with one
  std::string rest;
};

// Expands a leading ~ or ~user, as a shell does not after an option's equals sign or inside quotes.
TypedPath parse_path(std::string_view text, const Environment& environment) {
  const std::string own_home = value_in(environment, "HOME");
  text = trimmed(text);
  // A folder of such a name is as dangerous to remove as one named ~.
  if (text.starts_with('$')) throw std::invalid_argument("starts with a variable that no shell has expanded");
  if (!text.starts_with('~')) return {"", std::string(text)};
  const std::string user(text.substr(0, text.find('/')).substr(1));
  if (user.empty() && !own_home.starts_with('/'))
    throw std::invalid_argument("starts with ~, but HOME is not an absolute path");
  return {user.empty() ? own_home : home_of(user), std::string(text.substr(user.size() + 1))};
}

std::string expanded(std::string_view text, const Environment& environment) {
  const TypedPath path = parse_path(text, environment);
  return path.home + path.rest;
}

std::string absolute_or_empty(const std::string& path) {
  return path.empty() ? path : std::filesystem::absolute(path).string();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::string plain(std::string_view text) {
  std::string result(trimmed(text));
  // Not tolower, which follows the program's locale.
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

namespace kind {

std::size_t choose(std::string_view text, std::span<const std::string_view> choices, std::size_t usual) {
  if (const auto found = std::ranges::find(choices, plain(text)); found != choices.end())
    return found - choices.begin();
  const auto off =
      std::ranges::find_if(choices, [](std::string_view name) { return name == "off" || name == "quiet"; });
  const auto is_on = parse_switch(text);
  if (off != choices.end() && is_on.has_value()) return *is_on ? usual : off - choices.begin();
  throw std::invalid_argument(
      formatted("is not one of {}; the default is {}", fmt::join(choices, ", "), choices[usual]));
}

void Switch::parse(std::string_view text, const Environment&, bool& value) {
  const auto is_on = parse_switch(text);
  if (!is_on.has_value()) throw std::invalid_argument("is neither on (1, yes, true) nor off (0, no, false)");
  value = *is_on;
}

void Size::parse(std::string_view text, const Environment&, std::size_t& bytes) { bytes = parse_size(text); }

std::string Size::text(std::size_t bytes) {
  return bytes % (1 << 20) == 0 ? formatted("{}M", bytes >> 20) : formatted("{}B", bytes);
}

void CacheFolder::expand_default(const Environment& environment, std::string& folder) {
  constexpr std::string_view kUsualCaches = "~/.cache";
  std::string caches = value_in(environment, "XDG_CACHE_HOME");
  const std::string home = value_in(environment, "HOME");
  if (!caches.starts_with('/')) caches = home.starts_with('/') ? home + "/.cache" : "";
  folder = caches.empty() ? "" : caches + folder.substr(kUsualCaches.size());
}

void CacheFolder::parse(std::string_view text, const Environment& environment, std::string& folder) {
  const auto is_on = parse_switch(text);
  if (is_on == true) return;
  // Whoever names another folder does not want the default one filled, even if that name is bad.
  folder.clear();
  if (!is_on.has_value()) folder = expanded(text, environment);
}

std::string CacheFolder::absolute(const std::string& folder) { return absolute_or_empty(folder); }

void PathPattern::parse(std::string_view text, const Environment& environment, std::string& pattern) {
  if (const auto is_on = parse_switch(text)) {
    if (*is_on) throw std::invalid_argument("is not a path; name the file, such as report.json");
    pattern.clear();
    return;
  }
  const TypedPath path = parse_path(text, environment);
  expand_report_path(path.rest);
  pattern = replaced(path.home, "%", "%%") + path.rest;
}

std::string PathPattern::absolute(const std::string& pattern) {
  if (pattern.empty() || pattern.starts_with('/') || pattern.starts_with("%q")) return pattern;
  return replaced((std::filesystem::current_path() / "").string(), "%", "%%") + pattern;
}

void FilePath::parse(std::string_view text, const Environment& environment, std::string& path) {
  const auto is_on = parse_switch(text);
  if (is_on == true) throw std::invalid_argument("is not a path; name the file");
  path = is_on.has_value() ? "" : expanded(text, environment);
}

std::string FilePath::absolute(const std::string& path) { return absolute_or_empty(path); }

void SignaturePaths::parse(std::string_view text, const Environment& environment, Words& paths) {
  for (const std::string& path : split(text, ":")) {
    if (!trimmed(path).empty() && parse_switch(path) != false) paths.push_back(expanded(path, environment));
  }
}

std::string SignaturePaths::text(const Words& paths) { return formatted("{}", fmt::join(paths, ":")); }

std::string SignaturePaths::absolute(Words paths) {
  std::ranges::transform(paths, paths.begin(), absolute_or_empty);
  return text(paths);
}

void Ids::parse(std::string_view text, const Environment&, Words& ids) {
  ids = parse_switch(text) == false ? Words() : split(text, ",: \t\r\n");
}

std::string Ids::text(const Words& ids) {
  const std::set distinct(ids.begin(), ids.end());
  return formatted("{}", fmt::join(distinct, ","));
}

}  // namespace kind
}  // namespace detshim
