// The kinds of value that a setting can have, as people type them. Case and surrounding spaces do not matter,
// except in a path's own letters.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace detshim {

using Environment = std::map<std::string, std::string>;

std::string_view trimmed(std::string_view text);

// Trimmed, in lower case.
std::string plain(std::string_view text);

// Besides what it takes from Plain, each kind has:
//   parse(text, environment, value)  `value` holds the default. Throws std::invalid_argument, with words that
//                                    follow "NAME=value".
//   text(value)                      the one spelling of the value
//   in_setup(value)                  only if a report's setup has something other than text(value)
namespace kind {

using Words = std::vector<std::string>;

struct Plain {
  static constexpr std::string_view kPlaceholder{};  // what stands for the value in the help
  static constexpr std::span<const std::string_view> kChoices{};
  static constexpr bool kRepeats = false;  // whether its option can be repeated, to make a list with colons

  static void expand_default(const Environment&, const auto&) {}
  // The text with absolute paths, or else nothing.
  static std::string absolute(const auto&) { return {}; }  // NOLINT(*-use-string-view)
};

// If a choice is "off" or "quiet", any word for off means it, and any for on means the `usual` one.
std::size_t choose(std::string_view text, std::span<const std::string_view> choices, std::size_t usual);

// An enum, with its names in order.
// NOLINTBEGIN(readability-redundant-parentheses): the linter sees some around a reference to an array
template <const auto& kNames>
struct Choice : Plain {
  static constexpr std::span<const std::string_view> kChoices = kNames;

  template <class Enum>
  static void parse(std::string_view text, const Environment&, Enum& value) {
    value = static_cast<Enum>(choose(text, kNames, static_cast<std::size_t>(value)));
  }
  static std::string text(auto value) { return std::string(kNames[static_cast<std::size_t>(value)]); }
};
// NOLINTEND(readability-redundant-parentheses)

struct Switch : Plain {
  static void parse(std::string_view text, const Environment&, bool& value);
  static std::string text(bool value) { return value ? "on" : "off"; }  // NOLINT(*-use-string-view)
  static std::optional<std::string> in_setup(bool value) {
    return value ? std::optional(text(value)) : std::nullopt;
  }
};

// All units are powers of 1024.
struct Size : Plain {
  static constexpr std::string_view kPlaceholder = "SIZE";

  static void parse(std::string_view text, const Environment&, std::size_t& bytes);
  static std::string text(std::size_t bytes);
  static std::string in_setup(std::size_t bytes) { return std::to_string(bytes) + " bytes"; }
};

// Its default starts with ~/.cache, which follows XDG_CACHE_HOME. Empty is off.
struct CacheFolder : Plain {
  static constexpr std::string_view kPlaceholder = "FOLDER";

  static void expand_default(const Environment& environment, std::string& folder);
  static void parse(std::string_view text, const Environment& environment, std::string& folder);
  static std::string text(const std::string& folder) { return folder; }
  static std::string absolute(const std::string& folder);
};

// A file's path, with the tokens of expand_report_path. Empty is off.
struct PathPattern : Plain {
  static constexpr std::string_view kPlaceholder = "PATH";

  static void parse(std::string_view text, const Environment& environment, std::string& pattern);
  static std::string text(const std::string& pattern) { return pattern; }
  static std::string absolute(const std::string& pattern);
};

// Empty is off.
struct FilePath : Plain {
  static constexpr std::string_view kPlaceholder = "FILE";

  static void parse(std::string_view text, const Environment& environment, std::string& path);
  static std::string text(const std::string& path) { return path; }
  static std::string absolute(const std::string& path);
  // Its place does not count. Whoever loads it notes a hash of its content.
  static std::optional<std::string> in_setup(const std::string&) { return std::nullopt; }
};

struct SignaturePaths : Plain {
  static constexpr std::string_view kPlaceholder = "PATH";
  static constexpr bool kRepeats = true;

  static void parse(std::string_view text, const Environment& environment, Words& paths);
  static std::string text(const Words& paths);
  static std::string absolute(Words paths);
  // Their places do not count. Whoever loads them notes a hash of their content.
  static std::optional<std::string> in_setup(const Words&) { return std::nullopt; }
};

struct Ids : Plain {
  static constexpr std::string_view kPlaceholder = "IDS";

  static void parse(std::string_view text, const Environment&, Words& ids);
  static std::string text(const Words& ids);
};

}  // namespace kind
}  // namespace detshim
