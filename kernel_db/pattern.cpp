#include "kernel_db/pattern.h"

#include <algorithm>
#include <stdexcept>

#include "base/formatted.h"

namespace detshim {
namespace {

std::string without_spaces(std::string_view text) {
  std::string result(text);
  std::erase_if(result, [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; });
  return result;
}

}  // namespace

Pattern::Pattern(std::string_view text, const CaptureTable& captures) : text_(text) {
  const std::string source = without_spaces(text);
  if (source.empty()) throw std::invalid_argument("the pattern is empty");
  for (std::size_t at = 0; at < source.size(); ++at) {
    if (source[at] == '*') {
      tokens_.push_back({Token::Kind::wildcard, ""});
    } else if (source[at] == '{') {
      const std::size_t end = source.find('}', at);
      if (end == std::string::npos) throw std::invalid_argument("the pattern has a '{' with no '}'");
      const std::string name = source.substr(at + 1, end - at - 1);
      const auto capture = captures.find(name);
      if (capture == captures.end()) {
        throw std::invalid_argument(formatted("the pattern uses {{{}}}, which [captures] lacks", name));
      }
      for (const auto& [spelling, value] : capture->second) captures_[name][without_spaces(spelling)] = value;
      tokens_.push_back({Token::Kind::capture, name});
      at = end;
    } else {
      if (source[at] == '\\') ++at;
      if (at == source.size()) {
        throw std::invalid_argument("the pattern ends in a backslash");
      }
      if (tokens_.empty() || tokens_.back().kind != Token::Kind::literal) {
        tokens_.push_back({Token::Kind::literal, ""});
      }
      tokens_.back().text += source[at];
    }
  }
}

struct Pattern::Search {
  StringMap values{};
  // For a wildcard and the captures bound before it, the longest rest that failed. Shorter ones fail too, and
  // without this several wildcards would take exponential time.
  std::map<std::pair<std::size_t, StringMap>, std::size_t> failed{};
  Mismatch furthest{};
};

std::optional<StringMap> Pattern::match(std::string_view name) const {
  // Most names differ in their first letters, and some run to many kilobytes.
  if (tokens_[0].kind == Token::Kind::literal) {
    const std::string start = without_spaces(name.substr(0, 32));
    if (!tokens_[0].text.starts_with(start) && !start.starts_with(tokens_[0].text)) return std::nullopt;
  }
  Search search;
  if (!match_from(0, without_spaces(name), search)) return std::nullopt;
  return search.values;
}

Pattern::Mismatch Pattern::mismatch(std::string_view name) const {
  Search search;
  match_from(0, without_spaces(name), search);
  return search.furthest;
}

bool Pattern::match_from(std::size_t token, std::string_view rest, Search& search) const {
  const auto fail = [&](std::size_t agreeing, std::string_view wanted) {
    constexpr std::size_t kShown = 40;
    std::size_t matched = agreeing + 1;
    for (std::size_t i = 0; i < token; ++i) matched += tokens_[i].text.size();
    if (matched > search.furthest.matched) {
      search.furthest = {matched, std::string(wanted.substr(0, kShown)),
                         std::string(rest.substr(agreeing, kShown))};
    }
    return false;
  };
  if (token == tokens_.size()) return rest.empty() || fail(0, "");
  const auto& [kind, text] = tokens_[token];
  if (kind == Token::Kind::literal) {
    const std::size_t agreeing = std::ranges::mismatch(text, rest).in1 - text.begin();
    if (agreeing < text.size()) return fail(agreeing, std::string_view(text).substr(agreeing));
    return match_from(token + 1, rest.substr(text.size()), search);
  }
  if (kind == Token::Kind::wildcard) {
    if (token + 1 == tokens_.size()) return true;
    const auto known = search.failed.find({token, search.values});
    if (known != search.failed.end() && rest.size() <= known->second) return false;
    for (std::size_t skip = 0; skip <= rest.size(); ++skip) {
      if (match_from(token + 1, rest.substr(skip), search)) return true;
    }
    search.failed[{token, search.values}] = rest.size();
    return false;
  }
  for (const auto& [spelling, value] : captures_.at(text)) {
    if (!rest.starts_with(spelling)) continue;
    const auto [bound, is_new] = search.values.try_emplace(text, value);
    if (bound->second == value && match_from(token + 1, rest.substr(spelling.size()), search)) return true;
    if (is_new) search.values.erase(bound);
  }
  return fail(0, "{" + text + "}");
}

}  // namespace detshim
