#include "gpu_code/ptx_code.h"

#include <charconv>
#include <numeric>
#include <set>

#include "base/declined.h"

namespace detshim::ptx {
namespace {

constexpr std::size_t kDeepestScope = 64;
constexpr int kLongestChain = 8;

bool is_number(Text word) { return std::isdigit(static_cast<unsigned char>(word[0])) != 0; }

Words modifiers_of(Text name) {
  Words modifiers;
  for (std::size_t at = name.find('.'); at != Text::npos; at = name.find('.', at + 1))
    modifiers.push_back(name.substr(at + 1, name.find('.', at + 1) - at - 1));
  return modifiers;
}

// Such as v4, u32, bf16 and f16x2.
bool is_type(Text modifier) {
  const std::size_t digits = modifier.find_first_of("123468");
  return digits != Text::npos &&
         std::ranges::count(std::array{"v", "b", "u", "s", "f", "bf"}, modifier.substr(0, digits)) > 0;
}

// A declaration such as %r<9> is kept with its bracket.
bool is_among(const Words& declarations, Text word) {
  const Text stem = word.substr(0, word.find_last_not_of("0123456789") + 1);
  return std::ranges::any_of(declarations, [&](Text declared) {
    return declared.ends_with('<') ? declared.substr(0, declared.size() - 1) == stem : declared == word;
  });
}

Space space_of(Mnemonic name) {
  if (name.has_any({"param", "local", "const"})) return Space::other;
  if (name.has("global") == name.has("shared")) return Space::generic;
  return name.has("global") ? Space::global : Space::shared;
}

}  // namespace

std::int64_t integer_in(Text word) {
  const bool is_hex = word.starts_with("0x") || word.starts_with("0X");
  std::uint32_t value = 0;
  std::from_chars(word.data() + (is_hex ? 2 : 0), word.data() + word.size(), value, is_hex ? 16 : 10);
  return value;
}

std::span<const Name> Line::writes() const {
  return has_result ? operands[0].names : std::span<const Name>();
}

const Operand& Line::input(std::size_t index) const {
  if (index >= inputs().size() || inputs()[index].words.empty()) throw Declined("its PTX is malformed");
  return inputs()[index];
}

const Operand* Line::address() const {
  const auto found = std::ranges::find_if(operands, &Operand::is_address);
  return found == operands.end() ? nullptr : &*found;
}

Space Line::space() const { return space_of(mnemonic()); }

std::string Line::type() const {
  std::string length;
  std::string type;
  for (const Text modifier : modifiers_of(name)) {
    if (is_type(modifier)) (modifier[0] == 'v' ? length : type).append(".").append(modifier);
  }
  return length + type;
}

int Line::bytes() const {
  const std::string words = type();
  const Words modifiers{words};
  return static_cast<int>(std::min<std::size_t>(Variable::declared_by(modifiers).bytes, 1024));
}

std::optional<DType> Line::float_type() const {
  for (const DType type : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    if (mnemonic().has_any({name_of(type), std::string(name_of(type)) + "x2"})) return type;
  }
  return std::nullopt;
}

Code::Code(Text body) {
  int scopes = 0;
  const auto on_statement = [this](const Statement& statement) {
    if (!statement.name.empty()) statement.name[0] == '.' ? declare(statement) : add(statement);
    return true;
  };
  read_body(body, on_statement, [&](Text mark) {
    if (mark == "{") {
      if (scopes_.size() == kDeepestScope) throw Declined("its PTX is nested too deeply");
      scopes_.push_back({++scopes});
    } else if (mark == "}") {
      if (scopes_.size() > 1) scopes_.pop_back();
    } else if (mark.starts_with(".loc")) {
      debug_lines.push_back(mark);
    } else {
      labels_.emplace(mark, static_cast<int>(lines.size()));
    }
  });
}

Name Code::name_of(Text word) {
  word = word.substr(0, word.find('.'));  // a vector's element stands for the vector
  auto scope = scopes_.end() - 1;
  while (scope != scopes_.begin() && !is_among(scope->declared, word)) --scope;
  const auto [found, is_new] = names_.try_emplace({scope->number, word}, static_cast<Name>(spellings.size()));
  if (is_new) {
    spellings.push_back(word);
    writers.emplace_back();
    readers.emplace_back();
  }
  return found->second;
}

bool Code::is_float_register(Text spelling) const { return is_among(float_registers_, spelling); }

void Code::declare(const Statement& statement) {
  const std::span<const Text> words = statement.rest;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!is_word(words[i])) continue;
    const bool is_range = i + 1 < words.size() && words[i + 1] == "<";
    const Text declared = is_range ? from_to(words[i], words[i + 1]) : words[i];
    scopes_.back().declared.push_back(declared);
    if (Mnemonic{statement.name}.is_float()) float_registers_.push_back(declared);
  }
  const Space space = space_of({statement.name});
  if (space == Space::generic) return;
  Words whole{statement.name};
  whole.insert(whole.end(), words.begin(), words.end());
  const Variable variable = Variable::declared_by(whole);
  variables[variable.name] = {space, variable};
}

void Code::add(const Statement& statement) {
  const int index = static_cast<int>(lines.size());
  Line& line =
      lines.emplace_back(Line{statement.text, statement.name, statement.guard, statement.is_negated});
  if (!statement.guard.empty()) readers[line.guard.emplace(name_of(statement.guard))].push_back(index);
  int depth = 0;
  Text previous = ",";
  for (const Text word : statement.rest) {
    if (previous == "," && depth == 0) line.operands.push_back({.text = word, .is_address = word == "["});
    Operand& operand = line.operands.back();
    depth += (word == "{" || word == "(" || word == "[" ? 1 : 0) -
             (word == "}" || word == ")" || word == "]" ? 1 : 0);
    if (word != "," || depth != 0) operand.text = from_to(operand.text, word);
    if (is_word(word)) {
      if (operand.is_address && !operand.words.empty() && is_number(word))
        operand.offset = previous == "-" ? -integer_in(word) : integer_in(word);
      operand.words.push_back(word);
      if (!is_number(word) && word != "_") operand.names.push_back(name_of(word));
    }
    previous = word;
  }
  line.has_result =
      !line.operands.empty() && !line.operands[0].is_address &&
      !line.mnemonic().is_any({"bra", "brx", "call", "bar", "barrier", "nanosleep", "stackrestore"});
  for (const Name name : line.writes()) writers[name].push_back(index);
  for (const Operand& operand : line.inputs()) {
    for (const Name name : operand.names) readers[name].push_back(index);
  }
}

Flags Code::lines_that(const std::function<bool(const Line&)>& test) const {
  Flags found(lines.size());
  for (std::size_t index = 0; index < lines.size(); ++index) found[index] = test(lines[index]);
  return found;
}

Flags Code::after(const Flags& starts, const Flags& stops) const {
  std::vector<int> firsts;
  for (int index = 0; index < std::ssize(lines); ++index) {
    if (starts[index]) firsts.push_back(index + 1);
  }
  return from(firsts, stops);
}

Flags Code::from(const std::vector<int>& firsts, const Flags& stops) const {
  Flags reached(lines.size() + 1);
  std::vector<int> pending;
  std::set<Text> jumped_to;
  const auto reach = [&](int index) {
    if (!reached[index] && index < std::ssize(lines) && (stops.empty() || !stops[index]))
      pending.push_back(index);
    reached[index] = true;
  };
  std::ranges::for_each(firsts, reach);
  while (!pending.empty()) {
    const int index = pending.back();
    pending.pop_back();
    const Line& line = lines[index];
    if (line.guard || !line.mnemonic().is_any({"bra", "brx", "ret", "exit", "trap"})) reach(index + 1);
    if (!line.mnemonic().is_any({"bra", "brx"})) continue;
    // A jump through a table may go to any label, and one to a spelling to each label that has it.
    const Text label = line.mnemonic().is("bra") ? line.input(0).text : Text();
    if (!jumped_to.insert(label).second) continue;
    auto [target, end] =
        label.empty() ? std::pair(labels_.begin(), labels_.end()) : labels_.equal_range(label);
    for (; target != end; ++target) reach(target->second);
  }
  reached.pop_back();
  return reached;
}

void Code::settle(const std::function<bool(const Line&, std::size_t)>& update) const {
  std::vector<int> pending(lines.size());
  std::iota(pending.rbegin(), pending.rend(), 0);
  Flags is_pending(lines.size(), true);
  while (!pending.empty()) {
    const Line& line = lines[pending.back()];
    is_pending[pending.back()] = false;
    pending.pop_back();
    for (std::size_t element = 0; element < line.writes().size(); ++element) {
      if (!update(line, element)) continue;
      for (const int reader : readers[line.writes()[element]]) {
        if (!is_pending[reader]) pending.push_back(reader);
        is_pending[reader] = true;
      }
    }
  }
}

Flags Code::computed_from(std::span<const Name> sources) const {
  Flags found(spellings.size());
  for (std::vector<Name> pending(sources.begin(), sources.end()); !pending.empty();) {
    const Name name = pending.back();
    pending.pop_back();
    if (found[name]) continue;
    found[name] = true;
    for (const int reader : readers[name])
      pending.insert(pending.end(), lines[reader].writes().begin(), lines[reader].writes().end());
  }
  return found;
}

std::pair<Text, std::int64_t> Code::base_of(const Operand& address) const {
  if (address.names.size() != 1) return {};
  Name base = address.names[0];
  std::int64_t offset = address.offset;
  for (int step = 0; step < kLongestChain && writers[base].size() == 1; ++step) {
    const Line& line = lines[writers[base][0]];
    if (line.guard || !line.mnemonic().is_any({"mov", "add"}) || line.input(0).words.size() != 1 ||
        line.input(0).names.empty()) {
      break;
    }
    if (line.mnemonic().is("add")) {
      if (!is_number(line.input(1).text)) break;
      offset += integer_in(line.input(1).text);
    }
    base = line.input(0).names[0];
  }
  return {spellings[base], offset};
}

Flags Code::used_names() const {
  Flags used(spellings.size());
  std::vector<Name> pending;
  const auto use_inputs = [&](const Line& line) {
    if (line.guard) pending.push_back(*line.guard);
    for (const Operand& operand : line.inputs())
      pending.insert(pending.end(), operand.names.begin(), operand.names.end());
  };
  for (const Line& line : lines) {
    if (!line.has_result || line.address() || line.mnemonic().has("cc")) use_inputs(line);
  }
  while (!pending.empty()) {
    const Name name = pending.back();
    pending.pop_back();
    if (used[name]) continue;
    used[name] = true;
    for (const int writer : writers[name]) use_inputs(lines[writer]);
  }
  return used;
}

}  // namespace detshim::ptx
