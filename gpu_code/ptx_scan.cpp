#include "gpu_code/ptx_scan.h"

#include <algorithm>
#include <unordered_map>

#include "gpu_code/call_graph.h"
#include "gpu_code/cas_loops.h"
#include "gpu_code/ptx_module.h"

namespace detshim {
namespace {

using namespace ptx;

Finding judge(Mnemonic name) {
  if (!name.has("add")) return {};
  // A tensor's element type is in a map that only the running program has.
  if (name.is("cp") && (name.has("tensor") || name.is_float())) return kBulkAdd;
  if (!name.is_float()) return {};
  if (name.has("ld_reduce")) return kMulticastAdd;
  return name.is("atom") || name.is("red") || name.is("multimem") ? kAtomicAdd : Finding{};
}

Instruction::Kind kind_of(Mnemonic name) {
  using enum Instruction::Kind;
  if (name.is("atom")) return name.has("cas") ? swap : load;
  if (name.is("ld") && !name.has("param") && !name.has("local")) return load;
  if (name.is("call")) return call;
  if (name.is("setp"))
    return name.has("eq") || name.has("ne") || name.has("neu") || name.has("equ") ? other : ordering_test;
  const bool is_arithmetic =
      name.is_any({"add", "sub", "mul", "div", "fma", "mad", "ex2", "lg2", "sqrt", "rcp"});
  return is_arithmetic && name.is_float() ? float_arithmetic : other;
}

class Body {
 public:
  explicit Body(Function& function) : function_(function) {}

  void scan(Text text) {
    const auto on_statement = [this](const Statement& statement) {
      if (!statement.name.empty() && statement.name[0] != '.') add(statement);
      return function_.finding.verdict != Verdict::nondeterministic;
    };
    read_body(text, on_statement, [](Text) {});
    if (has_arithmetic_around_swap(code_)) function_.finding.worsen(kLoopArithmetic);
  }

 private:
  void add(const Statement& statement) {
    Instruction instruction;
    instruction.predicated = !statement.guard.empty();
    const Mnemonic name{statement.name};
    function_.finding.worsen(judge(name));
    instruction.kind = kind_of(name);
    read_operands(statement.rest, instruction);
    if (instruction.kind == Instruction::Kind::call) note_call(statement.rest);
    if (instruction.kind == Instruction::Kind::swap) instruction.reads.resize(2, -1);
    code_.push_back(std::move(instruction));
    if (code_.back().kind == Instruction::Kind::swap)
      function_.finding.worsen(classify_swap(std::span(code_).last(std::min(code_.size(), 2 * kSwapWindow))));
  }

  // The first operand is written and the others are read. Addresses are left out, and constants get numbers
  // like registers, which nothing writes.
  void read_operands(std::span<const Text> words, Instruction& instruction) {
    int depth = 0;
    bool in_first = true;
    bool in_address = false;
    for (const Text word : words) {
      depth += (word == "{" ? 1 : 0) - (word == "}" ? 1 : 0);
      if (word == "," && depth == 0) in_first = false;
      if (word == "[" || word == "]") in_address = word == "[";
      if (in_address || !is_word(word)) continue;
      const int id = registers_.try_emplace(word, static_cast<int>(registers_.size())).first->second;
      (in_first ? instruction.writes : instruction.reads).push_back(id);
    }
  }

  // call (result), target, (arguments), prototype: only a call through a pointer has the last part.
  void note_call(std::span<const Text> words) {
    Words outside;
    bool in_list = false;
    for (const Text word : words) {
      if (!in_list && word != "," && word != "(") outside.push_back(word);
      if (word == "(" || word == ")") in_list = word == "(";
    }
    if (outside.size() == 1) function_.callees.push_back(outside[0]);
    if (outside.size() > 1) function_.calls_through_pointer = true;
  }

  Function& function_;
  std::unordered_map<Text, int> registers_;
  std::vector<Instruction> code_;
};

// Most bodies have no atomic and no call, and need not be taken apart.
bool may_matter(Text body) {
  for (const Text start : {"atom", "red", "call", "multimem", "cp.reduce"}) {
    for (std::size_t at = find_in(body, start); at != Text::npos; at = find_in(body, start, at + 1)) {
      if (at == 0 || !kWordCharacters[static_cast<unsigned char>(body[at - 1])]) return true;
    }
  }
  return false;
}

}  // namespace

bool is_ptx(Bytes text) { return Tokens(text.substr(0, 1 << 16)).next() == ".version"; }

void scan_ptx(Bytes text, const KernelVisitor& visit) {
  Functions functions;
  for (const Item& item : items_of(text)) {
    if (!item.body) continue;
    const Text body = *item.body;
    Function& function = functions[item.name];
    function.is_kernel = item.kind == ".entry";
    if (function.is_kernel) {
      for (const Variable& parameter : item.parameters()) function.parameter_sizes.push_back(parameter.bytes);
    }
    if (may_matter(body)) Body(function).scan(body);
    const auto has = [body](Text part) { return find_in(body, part) != Text::npos; };
    if (std::ranges::any_of(
            std::array{".volatile", ".relaxed", ".acquire", ".cg.", ".cv.", "atom.", "membar", "fence."},
            has))
      function.finding.worsen(kWatchesMemory);
  }
  visit_kernels(std::move(functions), visit);
}

}  // namespace detshim
