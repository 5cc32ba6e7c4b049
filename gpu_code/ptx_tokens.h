// The words of PTX.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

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

  [[nodiscard]] bool is(Text base) const { return text.substr(0, text.find('.')) == base; }
  [[nodiscard]] bool is_any(std::initializer_list<Text> bases) const {
    return std::ranges::any_of(bases, [this](Text base) { return is(base); });
  }
  [[nodiscard]] bool has_any(std::initializer_list<Text> modifiers) const {
    return std::ranges::any_of(modifiers, [this](Text modifier) { return has(modifier); });
  }
  // "shared" is also found in .shared::cta.
  [[nodiscard]] bool has(Text modifier) const {
    for (std::size_t at = text.find('.'); at != Text::npos; at = text.find('.', at + 1)) {
      if (text.substr(at + 1, text.find_first_of(".:", at + 1) - at - 1) == modifier) return true;
    }
    return false;
  }
  [[nodiscard]] bool is_float() const {
    return has_any({"f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64"});
  }
};

inline bool is_word(Text token) { return kWordCharacters[static_cast<unsigned char>(token[0])]; }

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

// Calls on_statement(Statement) until it returns false, and on_mark(Text) for labels, scopes' braces and
// whole lines of debug information.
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
      if (!words.empty() && token == ";" && !on_statement(Statement(words, token))) return;
      words.clear();
    } else if (words.empty() && (token == "{" || token == "}")) {
      on_mark(token);
    } else {
      words.push_back(token);
    }
  }
}

}  // namespace detshim::ptx
