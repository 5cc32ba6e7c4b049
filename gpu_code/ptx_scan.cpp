#include "gpu_code/ptx_scan.h"

#include <algorithm>

#include "base/declined.h"
#include "gpu_code/arrival_order.h"
#include "gpu_code/cas_loops.h"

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

// call (result), target, (arguments), prototype: only a call through a pointer has the last operand.
void note_call(const Line& line, Function& function) {
  Words targets;
  for (const Operand& operand : line.operands) {
    if (!operand.is_list()) targets.push_back(operand.text);
  }
  if (targets.size() == 1) function.callees.push_back(targets[0]);
  if (targets.size() > 1) function.calls_through_pointer = true;
}

// Most bodies have no atomic and no call, and need not be taken apart.
bool may_matter(Text body) {
  for (const Text start : {"atom", "red", "call", "multimem", "cp.reduce"}) {
    for (std::size_t at = find_in(body, start); at != Text::npos; at = find_in(body, start, at + 1)) {
      if (at == 0 || !kWordCharacters[static_cast<unsigned char>(body[at - 1])]) return true;
    }
  }
  return false;
}

bool is_atomic_or_call(Mnemonic name) { return name.is_any({"atom", "red", "call", "multimem", "cp"}); }

void scan_body(Text body, Function& function) {
  const auto has = [body](Text part) { return find_in(body, part) != Text::npos; };
  if (std::ranges::any_of(
          std::array{".volatile", ".relaxed", ".acquire", ".cg.", ".cv.", "atom.", "membar", "fence."}, has))
    function.finding.worsen(kWatchesMemory);
  if (!may_matter(body) && !function.looks_back) return;
  try {
    // Only for these, and for tickets, must values be followed through the other instructions.
    if (function.looks_back || has(".cas")) return scan_function(Code(body), function);
    const Code atomics(body, is_atomic_or_call);
    if (std::ranges::any_of(atomics.instructions, draws_ticket)) return scan_function(Code(body), function);
    scan_function(atomics, function);
  } catch (const Declined&) {
    function.finding.worsen(kUnreadablePtx);
  }
}

}  // namespace

void scan_function(const Code& code, Function& function) {
  const std::span instructions(code.instructions);
  for (std::size_t index = 0; index < instructions.size(); ++index) {
    function.finding.worsen(judge(code.lines[index].mnemonic()));
    if (instructions[index].kind == Instruction::Kind::call) note_call(code.lines[index], function);
    if (instructions[index].kind == Instruction::Kind::cas &&
        function.finding.verdict != Verdict::nondeterministic)
      function.finding.worsen(
          judge_cas(instructions.first(index + 1).last(std::min(index + 1, 2 * kCasWindow))));
  }
  if (has_arithmetic_around_cas(code)) function.finding.worsen(kLoopArithmetic);
  if (std::ranges::any_of(instructions, draws_ticket)) function.finding.worsen(judge_tickets(instructions));
  if (function.looks_back && std::ranges::any_of(instructions, &Instruction::rounds))
    function.finding.worsen(kLookBack);
}

bool is_ptx(Bytes text) { return Tokens(text.substr(0, 1 << 16)).next() == ".version"; }

void scan_ptx(Bytes text, const KernelVisitor& visit) {
  Functions functions;
  for (const Item& item : items_of(text)) {
    if (!item.body) continue;
    Function& function = functions[item.name];
    function.is_kernel = item.kind == ".entry";
    if (function.is_kernel) {
      for (const Variable& parameter : item.parameters()) function.parameter_sizes.push_back(parameter.bytes);
    }
    function.looks_back = may_look_back_over_floats(item.name);
    function.code = item.body.value();
    scan_body(function.code, function);
  }
  visit_kernels(std::move(functions), visit);
}

}  // namespace detshim
