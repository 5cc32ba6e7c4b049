// One entry of the database. docs/signatures.md describes the file format.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/named_values.h"
#include "kernel_db/pattern.h"
#include "kernel_db/replacement_spec.h"

namespace detshim {

enum class Remedy : std::uint8_t { pass, redirect, report, rewrite };
inline constexpr std::array<std::string_view, 4> kRemedyNames{"pass", "redirect", "report", "rewrite"};

constexpr std::string_view name_of(Remedy remedy) { return kRemedyNames[static_cast<std::size_t>(remedy)]; }

// Where a value lies in a launch's parameters.
struct Field {
  std::size_t parameter = 0;
  std::size_t offset = 0;
  std::size_t size = 0;  // 0: the whole parameter
};

// Two fields that hold the same value if a struct is laid out as the signature assumes.
struct Check {
  Field left;
  Field right;
};

struct Signature {
  std::string id;
  std::string description;
  Pattern pattern;
  Remedy remedy = Remedy::report;
  // Each parameter's size: a number, or a "{Capture}" of numbers or element types. Absent: any layout.
  std::optional<std::vector<std::string>> parameters{};
  // The original is deterministic and only slower, so nothing is reported if it cannot be redirected.
  bool harmless = false;
  std::string grade{};
  std::optional<std::vector<std::string>> verified{};  // absent: it is trusted on any release
  const Replacement* replacement = nullptr;
  NamedValues<std::string> options{};  // a value, or "{Capture}"
  NamedValues<Field> arguments{};
  std::vector<Check> checks{};
  std::string source{};  // file and line
};

// 4 for "4" and for "f32".
inline std::optional<std::size_t> size_named(std::string_view text) {
  if (const auto dtype = dtype_named(text)) return size_of(*dtype);
  std::uint16_t size = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  return error == std::errc() && end == text.end() ? std::optional<std::size_t>(size) : std::nullopt;
}

// "T" for "{T}"; nothing for a plain value.
inline std::optional<std::string> capture_in(const std::string& text) {
  if (!text.starts_with('{') || !text.ends_with('}')) return std::nullopt;
  return text.substr(1, text.size() - 2);
}

// Every value that `text`, a plain value or a "{Capture}" of the pattern, can take.
inline std::vector<std::string> values_of(const std::string& text, const Pattern& pattern) {
  const auto name = capture_in(text);
  if (!name) return {text};
  std::vector<std::string> values;
  for (const auto& [spelling, value] : pattern.captures().at(*name)) {
    if (std::ranges::find(values, value) == values.end()) values.push_back(value);
  }
  return values;
}

}  // namespace detshim
