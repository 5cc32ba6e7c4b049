#include "gpu_code/ptx_module.h"

#include <set>

namespace detshim::ptx {
namespace {

bool is_name(Text word) { return is_word(word) && word[0] != '.' && !is_number(word); }

// `words` may start with directives that have no semicolon, such as .version and .file.
void add_item(std::span<const Text> words, Text last, std::optional<Text> body, std::vector<Item>& items) {
  const auto kind = std::ranges::find_if(
      words, [](Text word) { return is_one_of(word, {".entry", ".func", ".global", ".const", ".shared"}); });
  if (kind == words.end()) return;
  auto first = kind;
  while (first != words.begin() && is_one_of(first[-1], {".visible", ".extern", ".weak", ".common"})) --first;
  // Attributes and a function's result come before its name, in brackets.
  auto name = kind;
  for (int depth = 0; name != words.end() && (depth > 0 || !is_name(*name)); ++name)
    depth += (*name == "(" ? 1 : 0) - (*name == ")" ? 1 : 0);
  if (name == words.end()) throw ScanError("it is corrupt: a PTX function or variable has no name");
  Item& item = items.emplace_back(Item{*kind, *name, from_to(*first, last), {first, words.end()}});
  if (item.is_function()) item.body = body;
}

}  // namespace

Variable Variable::declared_by(std::span<const Text> words) {
  Variable variable;
  std::size_t count = 1;
  for (std::size_t i = 0; i < words.size() && words[i] != "="; ++i) {
    const Text word = words[i];
    if (word == "[" && i + 1 < words.size()) count *= integer_in(words[i + 1]);
    if (variable.name.empty() && is_name(word)) variable.name = word;
    if (!word.starts_with('.')) continue;
    variable.is_pointer = variable.is_pointer || Mnemonic{word}.has("ptr");
    for (std::size_t digits = word.find_first_of("123456789"); digits != Text::npos && variable.bytes == 0;
         digits = word.find_first_of("123456789", digits + 1)) {
      const std::size_t number = integer_in(word.substr(digits));
      if (word[digits - 1] == 'v') {
        count = number;
      } else {
        variable.bytes = number / 8;
      }
    }
    if (word.ends_with("x2")) count *= 2;
  }
  variable.bytes *= count;
  return variable;
}

std::vector<Variable> Item::parameters() const {
  std::vector<Variable> parameters;
  auto start = std::ranges::find(header, name.data(), &Text::data) + 1;
  if (start == header.end() || *start++ != "(") return parameters;
  for (auto word = start; word != header.end(); ++word) {
    if (*word != "," && *word != ")") continue;
    if (word != start) parameters.push_back(Variable::declared_by({start, word}));
    if (*word == ")") break;
    start = word + 1;
  }
  return parameters;
}

std::vector<Item> items_of(Text text) {
  std::vector<Item> items;
  Tokens tokens(text);
  Words header;
  for (Text token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token == ".pragma") {
      tokens.next();  // its semicolon does not end a header
    } else if (token == "{") {
      const Text block = tokens.block();
      if (!header.empty() && header.back() == "=") continue;
      add_item(header, {block.end(), block.end() + 1}, block, items);
      header.clear();
    } else if (token == ";") {
      add_item(header, token, std::nullopt, items);
      header.clear();
    } else {
      header.push_back(token);
    }
  }
  if (std::ranges::count(header, ".entry") > 0) throw ScanError("it is truncated: a PTX kernel has no body");
  return items;
}

Module::Module(Text text) : items_(items_of(text)) {
  Tokens tokens(text);
  if (tokens.next() == ".version") version = tokens.next();
  if (tokens.next() == ".target") target = tokens.next();
  for (std::size_t i = 0; i < items_.size(); ++i) by_name_.emplace(items_[i].name, i);
}

const Item* Module::find(Text name) const {
  const Item* found = nullptr;
  for (auto [entry, end] = by_name_.equal_range(name); entry != end; ++entry) {
    if (!found || !found->body) found = &items_[entry->second];
  }
  return found;
}

std::vector<const Item*> Module::used_by(Text code) const {
  std::set<const Item*> used;
  for (Words pending{code}; !pending.empty();) {
    Tokens tokens(pending.back());
    pending.pop_back();
    for (Text token = tokens.next(); !token.empty(); token = tokens.next()) {
      if (token[0] == '%') continue;
      for (auto [entry, end] = by_name_.equal_range(token); entry != end; ++entry) {
        const Item& item = items_[entry->second];
        if (used.insert(&item).second && item.body) pending.push_back(*item.body);
      }
    }
  }
  return {used.begin(), used.end()};
}

}  // namespace detshim::ptx
