#include "rewrite/sass/room.h"

#include "base/declined.h"

namespace detshim::sass {
namespace {

// A kernel's count of registers includes two that its code may not use.
constexpr int kReservedRegisters = 2;
constexpr int kStackTopOffset = 0x28;  // in the parameter bank

// Only then is what lies below it free.
bool keeps_a_stack_pointer(const Flow& flow) {
  const Decoded& first = flow.steps[0].instruction;
  const bool copies =
      first.opcode == kLdc ? first.sources[0].count == 0 : first.moved().value_or(Operand{}).is_in_bank();
  const bool loads_top = copies && !first.word.is_guarded() && first.result.first == kStackPointer &&
                         first.bank == kParameterBank && first.offset == kStackTopOffset;
  return loads_top && std::ranges::all_of(std::span(flow.steps).subspan(1), [](const Step& step) {
           const Decoded& instruction = step.instruction;
           const auto& [from, frame, rest] = instruction.sources;
           return std::ranges::count(step.writes, kStackPointer, &Step::Named::in_register) == 0 ||
                  ((instruction.opcode == kViadd || instruction.opcode == kIadd3) &&
                   from.first == kStackPointer && !from.is_negated && frame.count == 0 &&
                   frame.constant % 8 == 0 && rest.is_zero());
         });
}

}  // namespace

bool is_borrowed(int predicate) {
  return predicate >= kFirstPredicate && predicate < kFirstUniformPredicate &&
         (kBorrowed >> (predicate - kFirstPredicate) & 1) != 0;
}

Room::Room(const KernelCubin& cubin, const Flow& flow, const std::vector<const Step*>& sites,
           int most_registers)
    : registers(cubin.registers), first_free_(cubin.registers - kReservedRegisters) {
  std::bitset<kRegisters> used;
  std::array<int, kNoBarrier + 1> uses{};
  for (const Step& step : flow.steps) {
    for (const Step::Named& read : step.reads) used.set(read.in_register);
    for (const Step::Named& write : step.writes) used.set(write.in_register);
    ++uses[write_barrier_of(step.instruction.word)];
    ++uses[read_barrier_of(step.instruction.word)];
  }
  barrier = static_cast<int>(std::min_element(uses.begin(), uses.begin() + kBarriers) - uses.begin());
  for (int number = 0; number < kRegisters; ++number) {
    if (used[number] && number < kZeroRegister) first_free_ = std::max(first_free_, number + 1);
    if (used[number] && is_borrowed(number)) borrowed_.set(number), borrows_predicates = true;
  }
  while (descriptor >= 0 &&
         (used[kFirstUniformRegister + descriptor] || used[kFirstUniformRegister + descriptor + 1]))
    descriptor -= 2;
  if (descriptor < 0) throw Declined("it has no uniform registers to spare");

  for (const Step* site : sites) place(*site, most_registers);
  if (stack_bytes > 0 && !keeps_a_stack_pointer(flow))
    throw Declined("it has no registers to spare, and no stack to spill them to");
  for (const Step& step : flow.steps) note_late_uses(step, cubin.generation);
  if (!unguarded_writes.empty() || !unguarded_reads.empty()) barriers |= 1 << barrier;
}

void Room::place(const Step& site, int most_registers) {
  const auto is_in_the_way = [&site](int first) {
    const auto is_inside = [first](int number) {
      return number >= first && number < first + Scratch::kCount;
    };
    return std::ranges::any_of(site.instruction.reads(), is_inside) ||
           std::ranges::any_of(site.instruction.writes(), is_inside);
  };
  int first = std::min(first_free_ + 3, most_registers - kReservedRegisters - Scratch::kCount) / 4 * 4;
  while (first > kStackPointer && is_in_the_way(first)) first -= 4;
  if (first <= kStackPointer) throw Declined("it has no registers to spare");
  firsts_[site.index] = first;
  registers = std::max(registers, first + Scratch::kCount + kReservedRegisters);
  const std::vector<Register> pairs = spilled_pairs({first});
  for (const Register pair : pairs) borrowed_.set(pair.number).set(pair.number + 1);
  stack_bytes = std::max(stack_bytes, 8 * static_cast<int>(pairs.size()));
}

std::vector<Register> Room::spilled_pairs(Scratch scratch) const {
  std::vector<Register> pairs;
  for (int number = scratch.first; number < std::min(scratch.first + Scratch::kCount, first_free_);
       number += 2)
    pairs.push_back({number});
  return pairs;
}

void Room::note_late_uses(const Step& step, const Generation& generation) {
  const Decoded& instruction = step.instruction;
  const bool is_control = instruction.opcode >= kFirstControl && instruction.opcode < kLd;
  const bool is_slow_double = generation.has_slow_doubles && instruction.ptx.ends_with(".f64");
  const bool takes_its_time =
      instruction.opcode >= kFirstConversion || instruction.opcode == kR2ur || is_slow_double;
  // A kernel that has no use for its stack pointer does not wait for its load.
  const bool writes = std::ranges::any_of(step.writes, [this](const Step::Named& write) {
    return borrowed_[write.in_register] || (write.in_register == kStackPointer && stack_bytes > 0);
  });
  const bool reads = std::ranges::any_of(step.reads, [&](const Step::Named& read) {
    return borrowed_[read.in_register] && (read.in_register < kZeroRegister || is_slow_double);
  });
  if (!writes && !reads) return;
  barriers |= barriers_of(instruction.word);
  if (!takes_its_time || is_control || write_barrier_of(instruction.word) != kNoBarrier) return;
  // The end of a write shows that the operands have been read, too.
  if (!step.writes.empty()) {
    unguarded_writes.push_back(step.index);
  } else if (read_barrier_of(instruction.word) == kNoBarrier) {
    unguarded_reads.push_back(step.index);
  }
}

}  // namespace detshim::sass
