#include "gpu_code/cas_loops.h"

#include <algorithm>
#include <map>
#include <set>

namespace detshim {
namespace {

using Kind = Instruction::Kind;
using Registers = std::set<int>;

bool any_in(const std::vector<int>& list, const Registers& registers) {
  return std::ranges::any_of(list, [&](int id) { return registers.contains(id); });
}

// The reads of memory that the expected value comes from, nearest first.
std::vector<std::size_t> sources_of_expected(std::span<const Instruction> code) {
  std::vector<std::size_t> sources;
  Registers wanted{code.back().reads[0]};
  for (std::size_t at = code.size() - 1; at-- > 0 && !wanted.empty();) {
    const Instruction& instruction = code[at];
    if (!any_in(instruction.writes, wanted)) continue;
    const bool reads_memory = instruction.kind == Kind::load || instruction.kind == Kind::swap;
    if (reads_memory || !instruction.predicated) {
      for (const int id : instruction.writes) wanted.erase(id);
    }
    if (reads_memory) {
      sources.push_back(at);
    } else {
      wanted.insert(instruction.reads.begin(), instruction.reads.end());
    }
  }
  return sources;
}

// `code` runs from a read of the old value to the swap.
Finding follow_old_value(std::span<const Instruction> code) {
  Registers derived(code[0].writes.begin(), code[0].writes.end());
  bool calls = false;
  bool compares = false;
  for (const Instruction& instruction : code.subspan(1, code.size() - 2)) {
    const bool uses_old = instruction.kind != Kind::load && any_in(instruction.reads, derived);
    if (uses_old && instruction.kind == Kind::float_arithmetic) return kLoopArithmetic;
    calls = calls || instruction.kind == Kind::call;
    compares = compares || (uses_old && instruction.kind == Kind::ordering_test);
    for (const int id : instruction.writes) {
      if (uses_old) {
        derived.insert(id);
      } else if (!instruction.predicated) {
        derived.erase(id);
      }
    }
  }
  // What is left is integer arithmetic, or a minimum or maximum.
  return !calls && (compares || derived.contains(code.back().reads[1])) ? Finding{} : kUnknownLoop;
}

// Follows registers through the instructions that compute, from `from` to `to`, in whatever order they stand.
Registers spread(std::span<const Instruction> code, Registers found, std::vector<int> Instruction::* from,
                 std::vector<int> Instruction::* to) {
  std::multimap<int, const Instruction*> steps;
  for (const Instruction& instruction : code) {
    if (instruction.kind == Kind::load || instruction.kind == Kind::swap) continue;
    for (const int id : instruction.*from) steps.emplace(id, &instruction);
  }
  std::set<const Instruction*> taken;
  for (std::vector<int> pending(found.begin(), found.end()); !pending.empty();) {
    auto [step, end] = steps.equal_range(pending.back());
    for (pending.pop_back(); step != end; ++step) {
      if (!taken.insert(step->second).second) continue;
      for (const int id : step->second->*to) {
        if (found.insert(id).second) pending.push_back(id);
      }
    }
  }
  return found;
}

}  // namespace

bool has_arithmetic_around_swap(std::span<const Instruction> function) {
  Registers expected;
  Registers stored;
  for (const Instruction& instruction : function) {
    if (instruction.kind != Kind::swap) continue;
    expected.insert(instruction.reads[0]);
    stored.insert(instruction.reads[1]);
  }
  if (expected.empty()) return false;
  expected = spread(function, expected, &Instruction::writes, &Instruction::reads);
  stored = spread(function, stored, &Instruction::writes, &Instruction::reads);
  Registers old;
  for (const Instruction& instruction : function) {
    const bool reads_memory = instruction.kind == Kind::load || instruction.kind == Kind::swap;
    if (reads_memory && any_in(instruction.writes, expected))
      old.insert(instruction.writes.begin(), instruction.writes.end());
  }
  old = spread(function, old, &Instruction::reads, &Instruction::writes);
  return std::ranges::any_of(function, [&](const Instruction& instruction) {
    return instruction.kind == Kind::float_arithmetic && any_in(instruction.reads, old) &&
           any_in(instruction.writes, stored);
  });
}

// An update loop reads the old value, makes the new one from it, and swaps. What lies between decides.
Finding classify_swap(std::span<const Instruction> code) {
  const std::vector<std::size_t> sources = sources_of_expected(code);
  if (sources.empty()) return kUnknownLoop;  // a lock, or a hash table's insert
  // A 16-bit swap is itself a loop over the whole word, and the arithmetic is on an earlier read.
  const auto has_arithmetic = [code](std::size_t source) {
    return follow_old_value(code.subspan(source)).verdict == Verdict::nondeterministic;
  };
  return std::ranges::any_of(sources, has_arithmetic) ? kLoopArithmetic
                                                      : follow_old_value(code.subspan(sources[0]));
}

}  // namespace detshim
