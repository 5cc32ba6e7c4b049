#include "formats/setting_values.h"

#include <fmt/format.h>
#include <pwd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <stdexcept>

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
  if (!found) throw std::invalid_argument(fmt::format("names the home of {}, who is not a user here", user));
  return entry.pw_dir;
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
    throw std::invalid_argument(fmt::format("has no unit: write {0}M, {0}G, or {0}B for bytes", digits));
  const double bytes = number * static_cast<double>(std::uint64_t{1} << *exponent);
  if (error != std::errc() || bytes > 0x1p50) throw std::invalid_argument("is more than any GPU has");
  return static_cast<std::size_t>(bytes);
}

Path parse_path(std::string_view text, std::string_view own_home) {
  text = trimmed(text);
  // A folder of such a name is as dangerous to remove as one named ~.
  if (text.starts_with('$')) throw std::invalid_argument("starts with a variable that no shell has expanded");
  if (!text.starts_with('~')) return {"", std::string(text)};
  const std::string user(text.substr(0, text.find('/')).substr(1));
  if (user.empty() && !own_home.starts_with('/'))
    throw std::invalid_argument("starts with ~, but HOME is not an absolute path");
  return {user.empty() ? std::string(own_home) : home_of(user), std::string(text.substr(user.size() + 1))};
}

}  // namespace detshim
