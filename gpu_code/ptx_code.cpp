#include "gpu_code/ptx_code.h"

#include <numeric>
#include <set>

#include "base/declined.h"

namespace detshim::ptx {
namespace {

constexpr std::size_t kDeepestScope = 64;
constexpr int kLongestChain = 8;

// Such as v4, u32, bf16 and f16x2.
bool is_type(Text modifier) {
  const std::size_t digits = modifier.find_first_of("123468");
  return digits != Text::npos &&
         std::ranges::count(std::array{"v", "b", "u", "s", "f", "bf"}, modifier.substr(0, digits)) > 0;
}

Space space_of(Mnemonic name) {
  if (name.has_any({"param", "local", "const"})) return Space::other;
  if (name.has("global") == name.has("shared")) return Space::generic;
  return name.has("global") ? Space::global : Space::shared;
}

Instruction::Kind kind_of(const Line& line, bool is_float) {
  using enum Instruction::Kind;
  const Mnemonic name = line.mnemonic();
  if (name.is("atom")) return name.has("cas") ? cas : atomic;
  if (name.is("ld")) return name.has_any({"param", "local"}) ? private_load : load;
  if (name.is("setp")) return name.has_any({"eq", "ne", "equ", "neu"}) ? equality_test : ordering_test;
  if (line.address()) return other;
  if (name.has("pred")) return logic;
  const bool clamps = name.has_any({"sat", "relu", "satfinite", "rni", "rzi", "rmi", "rpi"});
  if (is_float && name.is_any({"add", "sub", "mul", "div", "fma", "mad", "ex2", "lg2", "sqrt", "rcp"})) {
    if (clamps || !name.is_any({"add", "sub", "fma"})) return float_arithmetic;
    return name.is("add") ? add : name.is("sub") ? subtract : multiply_add;
  }
  static constexpr std::pair<Text, Instruction::Kind> kKinds[] = {
      {"call", call}, {"bra", branch}, {"mov", move},    {"cvt", convert}, {"and", mask},   {"shl", shift},
      {"shr", shift}, {"bfe", shift},  {"selp", select}, {"or", merge},    {"prmt", merge}, {"bfi", merge}};
  const auto* found = std::ranges::find(kKinds, name.base(), [](const auto& row) { return row.first; });
  return clamps || found == std::end(kKinds) ? other : found->second;
}

Instruction::Access access_of(const Line& line) {
  using enum Instruction::Access;
  const Mnemonic name = line.mnemonic();
  if (!line.address() || line.space() == Space::other) return none;
  if (name.is_any({"ld", "ldu", "cp"})) return load;
  if (name.is("st")) return store;
  if (name.is("atom") && name.has("exch")) return exchange;
  return name.is("atom") && !name.is_float() && name.has_any({"add", "inc", "dec"}) ? count : none;
}

Instruction instruction_of(const Line& line) {
  const auto type = line.float_type();
  Instruction instruction{kind_of(line, type.has_value()),
                          !line.has_result || line.address() || line.mnemonic().has("cc"), line.guard, type};
  if (instruction.kind == Instruction::Kind::cas) instruction.bytes = line.bytes();
  instruction.access = access_of(line);
  instruction.is_shared = line.space() == Space::shared;
  const bool has_result = line.has_result || (instruction.kind == Instruction::Kind::call &&
                                              !line.operands.empty() && line.operands[0].is_list());
  if (has_result) instruction.writes = line.operands[0].names;
  std::vector<Name> steering;
  std::size_t inputs = 0;
  for (const Operand& operand : std::span(line.operands).subspan(has_result ? 1 : 0)) {
    if (operand.is_address) {
      steering.insert(steering.end(), operand.names.begin(), operand.names.end());
    } else {
      instruction.add_input(inputs++, operand.names);
    }
  }
  instruction.reads.insert(instruction.reads.end(), steering.begin(), steering.end());
  if (line.guard) instruction.reads.push_back(*line.guard);
  return instruction;
}

}  // namespace

Names Line::writes() const { return has_result ? operands[0].names : Names(); }

const Operand& Line::input(std::size_t index) const {
  if (index >= inputs().size() || inputs()[index].words.empty()) throw Declined("its PTX is malformed");
  return inputs()[index];
}

const Operand* Line::address() const {
  const auto found = std::ranges::find_if(operands, &Operand::is_address);
  return found == operands.end() ? nullptr : &*found;
}

Space Line::space() const { return space_of(mnemonic()); }

int Line::bytes() const {
  std::string length;
  std::string type;
  for (std::size_t at = name.find('.'); at != Text::npos; at = name.find('.', at + 1)) {
    const Text modifier = Mnemonic{Text(name).substr(at + 1)}.base();
    if (is_type(modifier)) (modifier[0] == 'v' ? length : type).append(".").append(modifier);
  }
  length += type;
  return static_cast<int>(std::min<std::size_t>(Variable::declared_by(Words{length}).bytes, 1024));
}

Code::Code(Text body, bool (*is_wanted)(Mnemonic)) {
  const auto on_statement = [&](const Statement& statement) {
    if (statement.name.empty() || (is_wanted && !is_wanted({statement.name}))) return;
    statement.name[0] == '.' ? declare(statement) : add(statement);
  };
  read_body(body, on_statement, [&](Text mark) {
    if (mark == "{") {
      if (scopes_.size() == kDeepestScope) throw Declined("its PTX is nested too deeply");
      scopes_.emplace_back();
    } else if (mark == "}") {
      if (scopes_.size() > 1) scopes_.pop_back();
    } else if (mark.starts_with(".loc")) {
      debug_lines.push_back(mark);
    } else {
      labels_.emplace(mark, static_cast<int>(lines.size()));
    }
  });
}

void Code::leave_out(int index) {
  lines[index] = {};
  instructions[index] = {};
}

bool Code::declares(const std::vector<Declared>& declarations, Text word) {
  return std::ranges::any_of(declarations, [word](const Declared& declared) {
    if (!declared.count || !word.starts_with(declared.name)) return word == declared.name;
    const Text number = word.substr(declared.name.size());
    return !number.empty() && number.find_first_not_of("0123456789") == Text::npos &&
           integer_in(number) < *declared.count;
  });
}

Name Code::name_of(Text word) {
  word = word.substr(0, word.find('.'));  // a vector's element stands for the vector
  auto scope = scopes_.end() - 1;
  while (scope != scopes_.begin() && !declares(scope->declared, word)) --scope;
  const auto [found, is_new] = scope->names.try_emplace(word);
  if (is_new) {
    found->second = new_name();
    spellings.push_back(word);
  }
  return found->second;
}

bool Code::is_float_register(Text spelling) const { return declares(float_registers_, spelling); }

void Code::declare(const Statement& statement) {
  const std::span<const Text> words = statement.rest;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!is_word(words[i])) continue;
    const bool is_range = i + 2 < words.size() && words[i + 1] == "<";
    const Declared declared{words[i], is_range ? std::optional(integer_in(words[i + 2])) : std::nullopt};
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
  Line& line =
      lines.emplace_back(Line{statement.text, statement.name, statement.guard, statement.is_negated});
  if (!statement.guard.empty()) line.guard = name_of(statement.guard);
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
  append(instruction_of(line));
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

}  // namespace detshim::ptx
