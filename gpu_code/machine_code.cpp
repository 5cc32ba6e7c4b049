// tests/unit/scan_test.cpp checks this against what ptxas makes of each form of atomic.
#include "gpu_code/machine_code.h"

#include <algorithm>

#include "gpu_code/arrival_order.h"
#include "gpu_code/cas_loops.h"
#include "gpu_code/machine_word.h"

namespace detshim {
namespace {

using namespace sass;

constexpr Name kFirstPredicate = 256;

std::vector<Name> registers_from(int first, int count) {
  std::vector<Name> registers;
  for (int id = first; id < std::min(first + count, kZeroRegister); ++id) registers.push_back(id);
  return registers;
}

// With the zero register as an operand, these convert or load a constant.
bool is_float_arithmetic(Word word, int architecture) {
  const int opcode = word.opcode();
  const bool is_float = opcode == kFmul || opcode == kFadd || opcode == kFfma || opcode == kDmul ||
                        opcode == kDadd || opcode == kDfma || (opcode >= kHadd2 && opcode <= kHmul2) ||
                        (opcode == kHfma2MmaOrIadd && architecture < 100) ||
                        (opcode >= kFfma2 && opcode <= kFadd2 && architecture >= 100);
  const bool adds_zero =
      (opcode == kFadd || opcode == kHadd2) && word.form() == 1 && word.b() == kZeroRegister;
  return opcode == kMufu || (is_float && word.a() != kZeroRegister && !adds_zero);
}

// Before sm_90, the opcodes of integer atomics serve floats too.
bool has_float_type(Word word, int architecture) {
  return architecture < 90 && (word.type() == 3 || word.type() == 4 || word.type() == 6);
}

Instruction::Access access_of(Word word, int architecture) {
  using enum Instruction::Access;
  switch (word.opcode()) {
    case kLd:
    case kLdg:
    case kLds:
    case kLdgsts:
    // Uniform registers are not followed. What goes there is the same for a whole warp, as a tile's number
    // is.
    case kR2ur: return load;
    case kSt:
    case kStg:
    case kSts: return store;
    case kAtom:
    case kAtomg:
    case kAtoms: {
      constexpr std::array kByOperation{count, none, none, count, count, none, none, none, exchange};
      const std::size_t operation = word.bits(87, 4);
      return operation < kByOperation.size() && !has_float_type(word, architecture) ? kByOperation[operation]
                                                                                    : none;
    }
    default: return none;
  }
}

Instruction decode(Word word, int architecture) {
  using enum Instruction::Kind;
  const int opcode = word.opcode();
  Instruction instruction;
  // A compare-and-swap is not taken to overwrite its result for certain.
  if (word.is_guarded() || word.is_cas()) instruction.guard = kFirstPredicate + word.bits(12, 3);
  const auto read = [&instruction](std::size_t input, Name name) {
    instruction.add_input(input, {&name, name == kZeroRegister ? 0U : 1U});
  };
  const auto with = [&](Instruction::Kind kind, int results) {
    instruction.kind = kind;
    instruction.writes = registers_from(word.d(), results);
    return std::move(instruction);
  };
  if (word.is_cas()) {
    read(0, word.b());
    read(1, word.c());
    const bool returns_value = word.form() == 1;
    return with(cas, returns_value ? std::max(word.type(), 1) : 0);
  }
  instruction.access = access_of(word, architecture);
  instruction.is_shared = opcode == kLds || opcode == kSts;
  if (instruction.access == Instruction::Access::store) read(0, word.b());
  if (instruction.access != Instruction::Access::none && word.a() != kZeroRegister)
    instruction.reads.push_back(word.a());
  if (opcode == kLd || opcode == kLdg || opcode == kLds) return with(load, word.width());
  if (opcode == kAtom || opcode == kAtomg || opcode == kAtoms) return with(atomic, 1);
  if (instruction.access != Instruction::Access::none) return with(other, 0);
  if (opcode == kCallAbsolute || opcode == kCallRelative) return with(call, 0);
  if (opcode == kLdc || opcode == kLdl) return with(private_load, word.width());
  if (opcode == kShfl) read(0, word.a());
  if (opcode == kShfl || opcode == kS2r || opcode == kVote || opcode == kMatch) return with(other, 1);
  if (opcode == kCs2r) return with(other, 1 + word.bits(80, 1));
  const bool is_conversion = opcode >= kFirstConversion && opcode <= kLastConversion;
  if ((opcode >= kFirstUniform && !is_conversion) || opcode == kPlop3) return {};

  // Fields that an instruction does not use hold 0, and would read as register 0.
  const bool is_test = opcode == kFsetp || opcode == kIsetp || opcode == kDsetp || opcode == kHsetp2;
  const bool has_one_operand = opcode == kMov || is_conversion;
  if (!has_one_operand) read(0, word.a());
  if (word.form() == 1) read(1, word.b());
  constexpr std::array kWithThreeOperands{0x010, 0x011, 0x012, 0x016, 0x019, 0x023,
                                          0x024, 0x025, 0x02b, 0x031, 0x049};
  const bool has_third = std::ranges::count(kWithThreeOperands, opcode) > 0 ||
                         (architecture < 100 && (opcode == kHfma2MmaOrIadd)) || opcode == kDadd;
  if (has_third) read(2, word.c());
  const int relation = word.bits(76, 3);
  if (is_test) return with(relation == 2 || relation == 5 ? equality_test : ordering_test, 0);
  return with(is_float_arithmetic(word, architecture) ? float_arithmetic : other,
              opcode == kImadWide ? 2 : 1);
}

Finding judge_cas_at(Bytes code, std::size_t index, int architecture) {
  std::vector<Instruction> before;
  before.reserve(kCasWindow + 1);
  for (std::size_t at = index - std::min(index, kCasWindow); at <= index; ++at) {
    before.push_back(decode(word_at(code, at), architecture));
  }
  return judge_cas(before);
}

Finding judge_all_tickets(Bytes code, int architecture) {
  std::vector<Instruction> all(code.size() / sizeof(Word));
  for (std::size_t at = 0; at < all.size(); ++at) all[at] = decode(word_at(code, at), architecture);
  return judge_tickets(all);
}

// A generation can give atomics other opcodes, as sm_90 did.
bool is_known(int architecture) {
  constexpr std::array kKnown{70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121};
  return std::ranges::count(kKnown, architecture) > 0;
}

bool watches_memory(Word word, int architecture) {
  const int opcode = word.opcode();
  if (opcode != kLd && opcode != kLdg) return opcode == kAtom || opcode == kAtomg || opcode == kMembar;
  // A load that is neither weak nor of constants.
  return architecture < 80 ? word.bits(79, 2) >= 2 : word.bits(77, 4) > 4;
}

Finding judge(Word word, int architecture) {
  switch (word.opcode()) {
    case kAtom:
    case kAtomg:
    case kRed: return has_float_type(word, architecture) && word.adds() ? kAtomicAdd : Finding{};
    case kFloatAtom:
    case kFloatAtomg:
    case kFloatRed: return architecture >= 90 && word.adds() ? kAtomicAdd : Finding{};
    case kFloatMulticastLoad: return architecture >= 90 && word.adds() ? kMulticastAdd : Finding{};
    // The element type is in a tensor map, which only the running program has.
    case kTensorReduce: return architecture >= 90 && word.adds() ? kBulkAdd : Finding{};
    case kBulkReduce:
      return architecture >= 90 && word.adds() && word.bits(81, 4) >= 4 ? kBulkAdd : Finding{};
    default: return {};
  }
}

}  // namespace

void scan_machine_code(Bytes code, int architecture, Function& function) {
  if (architecture < kOldestMachineCode) return function.finding.worsen(kOldMachineCode);
  if (!is_known(architecture)) function.finding.worsen(kNewMachineCode);
  bool has_tickets = false;
  for (std::size_t index = 0; index < code.size() / sizeof(Word); ++index) {
    const Word word = word_at(code, index);
    // Integer division takes a reciprocal too.
    if (function.looks_back && word.opcode() != kMufu && is_float_arithmetic(word, architecture))
      function.finding.worsen(kLookBack);
    if (word.opcode() < kCallAbsolute) continue;
    if (word.opcode() <= kCallRelative && word.form() == 1) function.calls_through_pointer = true;
    if (watches_memory(word, architecture)) function.finding.worsen(kWatchesMemory);
    if (word.opcode() < kAtom) continue;
    function.finding.worsen(word.is_cas() ? judge_cas_at(code, index, architecture)
                                          : judge(word, architecture));
    if (function.finding.verdict == Verdict::nondeterministic) return;
    has_tickets = has_tickets ||
                  (access_of(word, architecture) >= Instruction::Access::count && word.d() != kZeroRegister);
  }
  if (has_tickets) function.finding.worsen(judge_all_tickets(code, architecture));
}

}  // namespace detshim
