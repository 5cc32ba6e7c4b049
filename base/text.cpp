#include "base/text.h"

#include <ranges>

namespace detshim {

std::string shell_word(const std::string& text) {
  constexpr std::string_view kSafe =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=,.:/@%";
  const bool is_plain = !text.empty() && text.find_first_not_of(kSafe) == std::string::npos;
  return is_plain ? text : "'" + replaced(text, "'", R"('\'')") + "'";
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::string uniform(text);
  for (char& c : uniform) c = separators.find(c) == std::string_view::npos ? c : separators[0];
  std::vector<std::string> pieces;
  for (const auto piece : std::views::split(uniform, separators[0])) {
    if (!piece.empty()) pieces.emplace_back(piece.begin(), piece.end());
  }
  return pieces;
}

}  // namespace detshim
