// The words of PTX.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <span>
#include <vector>

#include "base/dtype.h"
#include "base/text.h"
#include "gpu_code/bytes.h"

namespace detshim::ptx {

using Text = std::string_view;
using Words = std::vector<Text>;

inline constexpr auto kWordCharacters = [] {
  std::array<bool, 256> table{};
  for (const unsigned char c : Text("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$%."))
    table[c] = true;
  return table;
}();

// Splits PTX into words and single marks, leaving out spaces, comments and strings.
class Tokens {
 public:
  explicit Tokens(Text text) : text_(text) {}

  // Empty at the end.
  Text next() {
    while (at_ < text_.size()) {
      const std::size_t start = at_;
      if (is_word(at_)) {
        // A modifier such as .shared::cta has two colons in it; a label ends in one.
        while (is_word(at_) || text_.substr(at_).starts_with("::")) at_ += is_word(at_) ? 1 : 2;
        return text_.substr(start, at_ - start);
      }
      const unsigned char c = text_[at_++];
      if (c == '/' && text_.substr(at_).starts_with('/')) {
        skip_past("\n");
      } else if (c == '/' && text_.substr(at_).starts_with('*')) {
        ++at_;
        skip_past("*/");
      } else if (c == '"') {
        skip_past("\"");
      } else if (c > ' ' && c < 0x80) {
        return text_.substr(start, 1);
      }
    }
    return {};
  }

  void skip_past(Text end) { at_ = std::min(find_in(text_, end, at_), text_.size()) + end.size(); }

  // Call after an opening brace. Returns what lies before its closing one.
  Text block() {
    const std::size_t start = at_;
    for (int depth = 1; depth > 0;) {
      while (at_ < text_.size() && !kStops[static_cast<unsigned char>(text_[at_])]) ++at_;
      const Text token = next();
      if (token.empty()) throw ScanError("it is truncated: a PTX block has no closing brace");
      depth += (token == "{" ? 1 : 0) - (token == "}" ? 1 : 0);
    }
    return text_.substr(start, at_ - 1 - start);
  }

 private:
  static constexpr auto kStops = [] {
    std::array<bool, 256> table{};
    table['{'] = table['}'] = table['/'] = table['"'] = true;
    return table;
  }();

  [[nodiscard]] bool is_word(std::size_t at) const {
    return at < text_.size() && kWordCharacters[static_cast<unsigned char>(text_[at])];
  }

  Text text_;
  std::size_t at_ = 0;
};

// An instruction's name, such as atom.global.add.f32.
struct Mnemonic {
  Text text;

  [[nodiscard]] Text base() const { return text.substr(0, text.find('.')); }
  [[nodiscard]] bool is(Text wanted) const { return base() == wanted; }
  [[nodiscard]] bool is_any(std::initializer_list<Text> bases) const { return is_one_of(base(), bases); }
  // "shared" is also found in .shared::cta.
  [[nodiscard]] bool has(Text modifier) const { return has_any({modifier}); }
  [[nodiscard]] bool has_any(std::initializer_list<Text> modifiers) const {
    for (auto at = std::ranges::find(text, '.'); at != text.end(); at = std::find(at + 1, text.end(), '.')) {
      const auto end = std::find_if(at + 1, text.end(), [](char c) { return c == '.' || c == ':'; });
      if (is_one_of({at + 1, end}, modifiers)) return true;
    }
    return false;
  }
  // The narrowest one that it names.
  [[nodiscard]] std::optional<DType> float_type() const {
    if (has_any({"f16", "f16x2"})) return DType::f16;
    if (has_any({"bf16", "bf16x2"})) return DType::bf16;
    if (has_any({"f32", "f32x2"})) return DType::f32;
    return has("f64") ? std::optional(DType::f64) : std::nullopt;
  }
  [[nodiscard]] bool is_float() const { return float_type().has_value(); }
};

inline bool is_word(Text token) { return kWordCharacters[static_cast<unsigned char>(token[0])]; }

inline bool is_number(Text word) { return word[0] >= '0' && word[0] <= '9'; }

// What `word` starts with, if that has at most 32 bits and no sign, or else 0.
inline std::int64_t integer_in(Text word) {
  const bool is_hex = word.starts_with("0x") || word.starts_with("0X");
  std::uint32_t value = 0;
  std::from_chars(word.data() + (is_hex ? 2 : 0), word.data() + word.size(), value, is_hex ? 16 : 10);
  return value;
}

// From the start of one token to the end of a later one.
inline Text from_to(Text first, Text last) { return {first.begin(), last.end()}; }

// An instruction or a declaration.
struct Statement {
  Text text;  // with its semicolon
  bool is_negated = false;
  Text guard{};        // its predicate
  std::string name{};  // with its modifiers, which may stand apart from it
  std::span<const Text> rest{};

  Statement(std::span<const Text> words, Text semicolon) : text(from_to(words[0], semicolon)) {
    if (words[0] == "@") {
      is_negated = words.size() > 1 && words[1] == "!";
      const std::size_t length = std::min<std::size_t>(words.size(), is_negated ? 3 : 2);
      guard = words[length - 1];
      words = words.subspan(length);
    }
    for (; !words.empty() && (name.empty() || words[0].starts_with('.')); words = words.subspan(1))
      name += words[0];
    rest = words;
  }
};

// Calls on_statement(Statement), and on_mark(Text) for labels, scopes' braces and whole lines of debug
// information.
template <class OnStatement, class OnMark>
void read_body(Text body, const OnStatement& on_statement, const OnMark& on_mark) {
  Tokens tokens(body);
  Words words;
  for (Text token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token == ".loc") {
      tokens.skip_past("\n");
      const Text line = body.substr(token.data() - body.data());
      on_mark(line.substr(0, line.find('\n')));
    } else if (token == ";" || token == ":") {
      if (!words.empty() && token == ":") on_mark(words.back());
      if (!words.empty() && token == ";") on_statement(Statement(words, token));
      words.clear();
    } else if (words.empty() && (token == "{" || token == "}")) {
      on_mark(token);
    } else {
      words.push_back(token);
    }
  }
}

}  // namespace detshim::ptx
