// The constants are the bits from 64 on that ptxas gives each instruction, less its operands.
// tests/patcher runs what nvdisasm reads back from them.
#include "rewrite/sass/assembler.h"

#include <utility>

namespace detshim::sass {
namespace {

constexpr int kLongStall = 14;  // covers a predicate, a double, a half and a uniform register

// The operands' form is above the opcode.
constexpr int kRegisterForm = 0x200;
constexpr int kConstantForm = 0x800;
constexpr int kBankForm = 0xa00;

Word made_of(int opcode, int d, int a, std::uint32_t b, std::uint64_t rest) {
  return Word{{0, rest}}.with(0, 12, opcode).with(16, 8, d).with(24, 8, a).with(32, 32, b);
}

Word with_predicate(Word word, int at, Predicate predicate) {
  return word.with(at, 3, predicate.number).with(at + 3, 1, predicate.is_negated ? 1 : 0);
}

Word with_control(Word word, int stall, int write_barrier, int read_barrier, int waits) {
  return word.with(105, 23, stall | write_barrier << 5 | read_barrier << 8 | waits << 11);
}

}  // namespace

Assembler& Assembler::when(Predicate guard) {
  guard_ = guard;
  return *this;
}

void Assembler::emit(Word word, Timing timing) {
  // A barrier takes a cycle to go up.
  const int stall = timing == Timing::quick                                        ? 8
                    : timing == Timing::slow || timing == Timing::slow_and_awaited ? kLongStall
                                                                                   : 2;
  code.push_back(
      with_control(with_predicate(word, 12, std::exchange(guard_, kAlways)), stall,
                   timing == Timing::awaited || timing == Timing::slow_and_awaited ? barrier_ : kNoBarrier,
                   timing == Timing::read_later ? barrier_ : kNoBarrier, waits_));
  waits_ = timing >= Timing::awaited ? 1 << barrier_ : 0;
}

void Assembler::arithmetic(Opcode opcode, Register to, Register a, Value b, std::uint64_t rest,
                           Timing timing) {
  emit(made_of(opcode | (b.is_register ? kRegisterForm : kConstantForm), to.number, a.number, b.bits, rest),
       timing);
}

void Assembler::move(Register to, Value from) { arithmetic(kMov, to, {0}, from, 0xf00); }
void Assembler::add(Register to, Register a, Value b) { arithmetic(kIadd3, to, a, b, 0x7ffe0ff); }

void Assembler::subtract(Register to, Register a, Register b) {
  add(to, a, b);
  code.back() = code.back().with(63, 1, 1);
}

void Assembler::multiply(Register to, Register a, Value b) { arithmetic(kImad, to, a, b, 0x78e02ff); }

void Assembler::multiply_add(Register to, Register a, Value b, Register addend, bool is_signed) {
  arithmetic(kImadWide, to, a, b, (is_signed ? 0x78e0200 : 0x78e0000) | addend.number);
}

void Assembler::logic(Register to, Register a, Value b, Register c, int table) {
  arithmetic(kLop3, to, a, b, 0x78e0000 | table << 8 | c.number);
}

void Assembler::permute(Register to, Register low, Register high, std::uint32_t bytes) {
  arithmetic(kPrmt, to, low, bytes, high.number);
}

void Assembler::shift_left(Register to, Register a, Value by) { arithmetic(kShf, to, a, by, 0x6ff); }
void Assembler::shift_right(Register to, Register a, Value by) {
  arithmetic(kShf, to, kZero, by, 0x11600 | a.number);
}

void Assembler::shift_pair_right(Register to, Register pair, Value by) {
  arithmetic(kShf, to, pair, by, 0x1200 | (pair + 1).number);
}

void Assembler::compare(Opcode opcode, Predicate to, Register a, Value b, std::uint64_t rest,
                        Predicate and_if, Timing timing) {
  arithmetic(opcode, {0}, a, b, 0x700000 | rest, timing);
  code.back() = with_predicate(code.back().with(81, 3, to.number), 87, and_if);
}

void Assembler::test(Predicate to, Register a, Relation relation, Value b, Predicate and_if) {
  compare(kIsetp, to, a, b, 0x70 | static_cast<int>(relation) << 12, and_if, Timing::slow);
}

void Assembler::test_pairs_equal(Predicate to, Register a, Register b, Predicate and_if) {
  test(to, a, Relation::equal, b, and_if);
  test(to, a + 1, Relation::equal, b + 1, to);
}

void Assembler::test_magnitudes(Predicate to, Register a, Relation relation, Register b, Predicate and_if) {
  compare(kDsetp, to, a, b, 0x200 | static_cast<int>(relation) << 12, and_if, timing_of_doubles());
  code.back() = code.back().with(62, 1, 1);
}

void Assembler::any_lane(Predicate to, Predicate from) {
  emit(with_predicate(made_of(kConstantForm | kVote, kZeroRegister, 0, 0, 0x100).with(81, 3, to.number), 87,
                      from),
       Timing::slow);
}

void Assembler::save_predicates(Register to, std::uint32_t mask) {
  arithmetic(kP2r, to, kZero, mask, 0, Timing::slow);
}

void Assembler::restore_predicates(Register from, std::uint32_t mask) {
  arithmetic(kR2p, {0}, from, mask, 0, Timing::slow);
}

void Assembler::add_doubles(Register to, Register a, Register b) {
  arithmetic(kDadd, to, a, Register{0}, b.number, timing_of_doubles());
}

void Assembler::subtract_doubles(Register to, Register a, Register b) {
  arithmetic(kDadd, to, a, Register{0}, 0x800 | b.number, timing_of_doubles());
}

void Assembler::magnitude_of_double(Register to, Register from) {
  arithmetic(kDadd, to, kZero, Register{0}, 0x400 | from.number, timing_of_doubles());
}

void Assembler::add_bfloat_pairs(Register to, Register a, Register b) {
  constexpr std::uint32_t kOnes = 0x3f80'3f80;
  arithmetic(kHfma2, to, a, kOnes, 0x200000 | b.number, Timing::slow);
}

void Assembler::widen(Register to, Register from, int element, DType type) {
  from = from + element * size_of(type) / 4;
  if (type == DType::f64) {
    move(to, from);
    return move(to + 1, from + 1);
  }
  if (type == DType::bf16) permute(to, from, kZero, element % 2 == 0 ? 0x1044 : 0x3244);
  if (type == DType::f16) {
    arithmetic(kHadd2, to, kZero, from, 0x4100, Timing::slow);
    code.back() = code.back().with(60, 2, 2 + element % 2);
  }
  arithmetic(kF2fWide, to, {0}, type == DType::f32 ? from : to, 0x201800, Timing::awaited);
}

void Assembler::narrow(Register to, Register from, DType type) {
  if (type == DType::f64) return widen(to, from, 0, type);
  arithmetic(kF2fWide, to, {0}, from, 0x301000, Timing::awaited);
  if (type != DType::f32) arithmetic(kF2fp, to, kZero, to, type == DType::f16 ? 0xff : 0x10ff, Timing::slow);
}

void Assembler::load_parameter(Register to, int offset, int bytes) {
  emit(made_of(kBankForm | kLdc, to.number, kZeroRegister, offset << 6, bytes == 8 ? 0xa00 : 0x800),
       Timing::awaited);
}

void Assembler::load_descriptor() {
  emit(made_of(kBankForm | kUldc, descriptor_, 0, generation_.descriptor_offset << 6, 0xa00), Timing::slow);
}

void Assembler::load_pair(Register to, Register address) {
  emit(made_of(kConstantForm | kLdg, to.number, address.number, descriptor_, 0xc1efb00), Timing::awaited);
}

Word Assembler::to_memory(int opcode, Register address, int offset, Register value,
                          std::uint64_t rest) const {
  return made_of(kConstantForm | opcode, 0, address.number, offset << 8 | value.number, rest | descriptor_);
}

void Assembler::store(Register address, int offset, Register value, int bytes) {
  emit(to_memory(kStg, address, offset, value,
                 bytes == 8   ? 0xc10fb00
                 : bytes == 4 ? 0xc115900
                              : 0xc101100),
       Timing::read_later);
}

void Assembler::compare_and_swap(Register to, Register address, Register expected_and_new, int bytes) {
  emit(made_of(kRegisterForm | kAtomgCas, to.number, address.number, expected_and_new.number,
               (bytes == 8 ? 0x1ee500 : 0x1ee100) | (expected_and_new + bytes / 4).number),
       Timing::awaited);
}

void Assembler::fetch_and_add_double(Register to, Register address, Register value) {
  const FloatAtomics& atomics = generation_.float_atomics;
  emit(to_memory(atomics.global, address, 0, value, 0x81ee1c0 | atomics.code_of(DType::f64) << 9)
           .with(16, 8, to.number),
       Timing::awaited);
}

void Assembler::add_to_memory(Register address, Register value, DType type) {
  const FloatAtomics& atomics = generation_.float_atomics;
  emit(to_memory(atomics.reduction, address, 0, value, 0xc10e180 | atomics.code_of(type) << 9),
       Timing::read_later);
}

void Assembler::add_integer_to_memory(Register address, int offset, Register value) {
  emit(to_memory(kRed, address, offset, value, 0xc10e180), Timing::read_later);
}

void Assembler::spill(Register stack, const std::vector<Register>& pairs) {
  for (std::uint32_t i = 0; i < pairs.size(); ++i) {
    if (i > 0) waits_ = 0;
    emit(made_of(kRegisterForm | kStl, 0, stack.number, (0 - 8 * (i + 1)) << 8 | pairs[i].number, 0x100a00),
         Timing::read_later);
  }
}

void Assembler::fill(Register stack, const std::vector<Register>& pairs) {
  for (std::uint32_t i = 0; i < pairs.size(); ++i) {
    if (i > 0) waits_ = 0;
    emit(made_of(kConstantForm | kLdl, pairs[i].number, stack.number, (0 - 8 * (i + 1)) << 8, 0x100a00),
         Timing::awaited);
  }
}

int Assembler::branch(int target) {
  emit(made_of(kConstantForm | kBra, 0, 0, 0, 0x3800000), Timing::quick);
  aim(here() - 1, target);
  return here() - 1;
}

int Assembler::call(Register link) {
  move(link, static_cast<std::uint32_t>((here() + 2) * sizeof(Word)));
  emit(made_of(kConstantForm | kCallRelative, 0, 0, 0, 0x3c00000), Timing::quick);
  return here() - 1;
}

// As Decoded::distance reads it.
void Assembler::aim(int branch, int target) {
  std::int64_t words = std::int64_t{target - branch - 1} * 4;
  if (generation_.splits_distances) {
    code[branch] = code[branch].with(16, 8, words);
    words >>= 8;
  }
  code[branch] = code[branch].with(34, 30, words).with(64, 18, words >> 30);
}

// The address counts from the kernel's start.
void Assembler::return_to(Register pair) {
  emit(made_of(kConstantForm | kRet, 0, pair.number, 0, 0x3c00000), Timing::quick);
  aim(here() - 1, 0);
}

// Instructions are fetched ahead, so ptxas too ends with a loop and whole lines of nothing.
void Assembler::pad() {
  constexpr int kLine = 8;
  branch(here());
  for (const int end = (here() + 2 * kLine - 1) / kLine * kLine; here() < end;)
    emit(made_of(kConstantForm | kNop, 0, 0, 0, 0), Timing::quick);
}

// The stall lets whatever came before finish, since only the original's own operands were due by now.
void Assembler::divert(int index) {
  const Word jump = with_predicate(made_of(kConstantForm | kBra, 0, 0, 0, 0x3800000), 12, kAlways);
  code[index] = with_control(jump, kLongStall, kNoBarrier, kNoBarrier, code[index].bits(116, kBarriers));
  aim(index, here());
  // Operands that are kept for reuse do not outlast a branch.
  if (index > 0) code[index - 1] = code[index - 1].with(122, 4, 0);
}

// It keeps its barriers, on which the kernel counts even where no lane runs it.
void Assembler::repeat(Word original, bool awaits_result) {
  const int write_barrier =
      awaits_result && write_barrier_of(original) == kNoBarrier ? barrier_ : write_barrier_of(original);
  code.push_back(with_control(with_predicate(original, 12, std::exchange(guard_, kAlways)), 4, write_barrier,
                              read_barrier_of(original), waits_));
  waits_ = awaits_result ? barriers_of(code.back()) : 0;
}

}  // namespace detshim::sass
