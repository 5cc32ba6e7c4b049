// Plain text.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace detshim {

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

// Replaces every occurrence.
inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

// As one word of a shell's command, in quotes if it needs them.
std::string shell_word(const std::string& text);

// Splits at each of the characters in `separators`, and leaves out empty pieces.
std::vector<std::string> split(std::string_view text, std::string_view separators);

}  // namespace detshim
