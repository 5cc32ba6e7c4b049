#include "rewrite/analysis/independent_threads.h"

namespace detshim::ptx {
namespace {

bool keeps_to_itself(const Line& line) {
  const Mnemonic name = line.mnemonic();
  if (name.is("ld"))
    return line.space() != Space::shared && !name.has_any({"volatile", "relaxed", "acquire", "local"});
  return only_computes(name) || name.is_any({"bra", "exit", "griddepcontrol", "ret"});
}

// A thread's sums may wait in registers, where a load would not find them.
bool keeps_to_itself(const Line& line, const Change& change) {
  if (change.kind == Change::Kind::load) {
    return keeps_to_itself(line) && !change.global && !change.shared &&
           (!change.is_later || line.mnemonic().has("nc"));
  }
  return change.kind == Change::Kind::first_guess ||
         (change.kind <= Change::Kind::add_by_swap && !change.shared);
}

// Run twice, it does nothing twice but its updates. XLA's functions only compute, some in local memory.
bool only_updates(const Deferral& plan, int index) {
  const Line& line = plan.code.lines[index];
  if (const auto found = plan.changes.find(index); found != plan.changes.end()) {
    const Change& change = found->second;
    return !change.shared && (change.kind <= Change::Kind::first_guess ||
                              (change.kind == Change::Kind::load && !change.global && keeps_to_itself(line)));
  }
  const Mnemonic name = line.mnemonic();
  if (name.is_any({"ld", "st"}) && name.has_any({"local", "param"})) return true;
  return keeps_to_itself(line) ||
         (plan.scope == Scope::scatter && name.is_any({"brx", "call", "fence", "membar", "trap"}));
}

bool knows_its_place_by(const Deferral& plan, std::initializer_list<Text> registers) {
  const Code& code = plan.code;
  for (Name name = 0; name < std::ssize(code.spellings); ++name) {
    const Text spelling = code.spellings[name];
    const bool is_special = spelling.starts_with('%') && code.writers[name].empty();
    if (is_special && std::ranges::count(registers, spelling) == 0) return false;
  }
  // These come as a whole vector, or in a cluster.
  const auto has_odd_place = [registers](const Line& line) {
    return std::ranges::any_of(line.operands, [registers](const Operand& operand) {
      return std::ranges::count(registers, operand.text) > 0;
    });
  };
  return std::ranges::none_of(code.lines, has_odd_place) &&
         std::ranges::none_of(plan.kernel.header, [](Text word) {
           return word == ".reqnctapercluster" || word == ".explicitcluster";
         });
}

}  // namespace

bool only_computes(Mnemonic name) {
  return name.is_any({"abs",  "add", "addc", "and",   "bfe",  "bfi",  "brev",  "clz",  "copysign",
                      "cos",  "cvt", "cvta", "div",   "ex2",  "fma",  "lg2",   "lop3", "mad",
                      "madc", "max", "min",  "mov",   "mul",  "neg",  "not",   "or",   "popc",
                      "prmt", "rcp", "rem",  "rsqrt", "selp", "set",  "setp",  "shf",  "shl",
                      "shr",  "sin", "sqrt", "sub",   "subc", "tanh", "testp", "xor"});
}

bool has_independent_threads(const Deferral& plan) {
  for (int index = 0; index < std::ssize(plan.code.lines); ++index) {
    const auto change = plan.changes.find(index);
    const Line& line = plan.code.lines[index];
    if (!(change == plan.changes.end() ? keeps_to_itself(line) : keeps_to_itself(line, change->second)))
      return false;
  }
  return knows_its_place_by(plan, {"%tid", "%ctaid", "%ntid"});
}

bool can_run_again(const Deferral& plan) {
  for (int index = 0; index < std::ssize(plan.code.lines); ++index) {
    if (!only_updates(plan, index)) return false;
  }
  return knows_its_place_by(plan, {"%tid", "%ctaid", "%ntid", "%nctaid"});
}

}  // namespace detshim::ptx
