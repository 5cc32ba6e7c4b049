// The constants are the bits from 64 on that ptxas gives each instruction, less its operands.
// tests/patcher runs what nvdisasm reads back from them.
#include "rewrite/sass/assembler.h"

#include <utility>

#include "base/arithmetic.h"

namespace detshim::sass {
namespace {

constexpr int kLeastStall = 2;  // a barrier takes a cycle to go up
constexpr int kShortStall = 8;
constexpr int kLongStall = 14;  // covers a predicate, a double, a half and a uniform register

// The operands' form is above the opcode.
constexpr int kRegisterForm = 0x200;
constexpr int kConstantForm = 0x800;
constexpr int kBankForm = 0xa00;
constexpr int kUniformForm = 0xc00;

Word made_of(int opcode, int d, int a, std::uint32_t b, std::uint64_t rest) {
  return Word{{0, rest}}.with(0, 12, opcode).with(16, 8, d).with(24, 8, a).with(32, 32, b);
}

Word with_predicate(Word word, int at, Predicate predicate) {
  return word.with(at, 3, predicate.number).with(at + 3, 1, predicate.is_negated ? 1 : 0);
}

Word with_control(Word word, int stall, int write_barrier, int read_barrier, int waits) {
  return word.with(105, 23, stall | write_barrier << 5 | read_barrier << 8 | waits << 11);
}

Word arithmetic(Opcode opcode, Register to, Register a, Value b, std::uint64_t rest) {
  return made_of(opcode | (b.is_register ? kRegisterForm : kConstantForm), to.number, a.number, b.bits, rest);
}

Word sum_of(Register to, Register a, Value b) { return arithmetic(kIadd3, to, a, b, 0x7ffe0ff); }

Word comparison(Opcode opcode, Predicate to, Register a, Value b, std::uint64_t rest, Predicate and_if) {
  return with_predicate(arithmetic(opcode, {0}, a, b, 0x700000 | rest).with(81, 3, to.number), 87, and_if);
}

}  // namespace

Assembler& Assembler::when(Predicate guard) {
  guard_ = guard;
  return *this;
}

// The instruction before does the stalling. What is awaited started no later, so its field has the room.
void Assembler::stall_until(int cycle) {
  if (cycle <= cycle_) return;
  code.back() = code.back().with(105, 4, code.back().bits(105, 4) + cycle - cycle_);
  cycle_ = cycle;
}

void Assembler::wait_for_all() {
  stall_until(std::ranges::max(due_));
  if (writing_.any() || reading_.any()) waits_ |= 1 << barrier_;
}

void Assembler::put(Word word, int stall, int write_barrier, int read_barrier) {
  if ((waits_ >> barrier_ & 1) != 0) writing_ = reading_ = {};
  code.push_back(with_control(word, stall, write_barrier, read_barrier, std::exchange(waits_, 0)));
  cycle_ += stall;
}

void Assembler::emit(Word word, Timing timing) {
  word = with_predicate(word, 12, std::exchange(guard_, kAlways));
  if (timing == Timing::jump) {
    wait_for_all();
    return put(word, kShortStall, kNoBarrier, kNoBarrier);
  }
  const Decoded instruction(word, generation_);
  std::vector<int> reads = instruction.reads();
  if (instruction.descriptor.count > 0) reads.push_back(instruction.descriptor.first);
  const std::vector<int> writes = instruction.writes();
  for (const int read : reads) {
    stall_until(due_[read]);
    if (writing_[read]) waits_ |= 1 << barrier_;
  }
  for (const int written : writes) {
    stall_until(due_[written]);
    if (writing_[written] || reading_[written]) waits_ |= 1 << barrier_;
  }
  const bool is_awaited = timing == Timing::awaited || timing == Timing::slow_and_awaited;
  const int latency = timing == Timing::quick ? kShortStall : timing == Timing::awaited ? 0 : kLongStall;
  for (const int written : writes) due_[written] = cycle_ + latency;
  put(word, kLeastStall, is_awaited ? barrier_ : kNoBarrier,
      timing == Timing::read_later ? barrier_ : kNoBarrier);
  if (timing < Timing::awaited) return;
  for (const int read : reads) reading_.set(read);
  for (const int written : writes) writing_.set(written);
}

void Assembler::move(Register to, Value from) { emit(arithmetic(kMov, to, {0}, from, 0xf00)); }

void Assembler::move_uniform(Register to, int uniform) {
  emit(made_of(kUniformForm | kMov, to.number, 0, uniform, 0x8000f00));
}

void Assembler::read(Register to, Special from) {
  const bool is_clock = from == Special::clock;
  emit(made_of(kConstantForm | (is_clock ? kCs2r : kS2r), to.number, 0, 0, static_cast<int>(from) << 8),
       is_clock ? Timing::slow : Timing::awaited);
}

void Assembler::add(Register to, Register a, Value b) { emit(sum_of(to, a, b)); }
void Assembler::subtract(Register to, Register a, Register b) { emit(sum_of(to, a, b).with(63, 1, 1)); }
void Assembler::multiply(Register to, Register a, Value b, Register addend) {
  emit(arithmetic(kImad, to, a, b, 0x78e0200 | addend.number));
}

void Assembler::multiply_add(Register to, Register a, Value b, Register addend, bool is_signed) {
  emit(arithmetic(kImadWide, to, a, b, (is_signed ? 0x78e0200 : 0x78e0000) | addend.number));
}

void Assembler::logic(Register to, Register a, Value b, Register c, int table) {
  emit(arithmetic(kLop3, to, a, b, 0x78e0000 | table << 8 | c.number));
}

void Assembler::permute(Register to, Register low, Register high, std::uint32_t bytes) {
  emit(arithmetic(kPrmt, to, low, bytes, high.number));
}

void Assembler::shift_left(Register to, Register a, Value by) { emit(arithmetic(kShf, to, a, by, 0x6ff)); }
void Assembler::shift_right(Register to, Register a, Value by) {
  emit(arithmetic(kShf, to, kZero, by, 0x11600 | a.number));
}

void Assembler::shift_pair_right(Register to, Register pair, Value by) {
  emit(arithmetic(kShf, to, pair, by, 0x1200 | (pair + 1).number));
}

void Assembler::test(Predicate to, Register a, Relation relation, Value b, Predicate and_if) {
  emit(comparison(kIsetp, to, a, b, 0x70 | static_cast<int>(relation) << 12, and_if), Timing::slow);
}

void Assembler::test_pairs_equal(Predicate to, Register a, Register b, Predicate and_if) {
  test(to, a, Relation::equal, b, and_if);
  test(to, a + 1, Relation::equal, b + 1, to);
}

void Assembler::test_magnitudes(Predicate to, Register a, Relation relation, Register b, Predicate and_if) {
  emit(comparison(kDsetp, to, a, b, 0x200 | static_cast<int>(relation) << 12, and_if).with(62, 1, 1),
       timing_of_doubles());
}

void Assembler::any_lane(Predicate to, Predicate from) {
  emit(with_predicate(made_of(kConstantForm | kVote, kZeroRegister, 0, 0, 0x100).with(81, 3, to.number), 87,
                      from),
       Timing::slow);
}

void Assembler::find_peers(Register to, Register key) {
  emit(made_of(kRegisterForm | kMatch, to.number, key.number, 0, 0xe8000), Timing::awaited);
}

void Assembler::save_predicates(Register to, std::uint32_t mask) {
  emit(arithmetic(kP2r, to, kZero, mask, 0), Timing::slow);
}

void Assembler::restore_predicates(Register from, std::uint32_t mask) {
  emit(arithmetic(kR2p, {0}, from, mask, 0), Timing::slow);
}

void Assembler::add_doubles(Register to, Register a, Register b) {
  emit(arithmetic(kDadd, to, a, Register{0}, b.number), timing_of_doubles());
}

void Assembler::subtract_doubles(Register to, Register a, Register b) {
  emit(arithmetic(kDadd, to, a, Register{0}, 0x800 | b.number), timing_of_doubles());
}

void Assembler::multiply_doubles(Register to, Register a, Register b) {
  emit(arithmetic(kDmul, to, a, b, 0), timing_of_doubles());
}

void Assembler::integer_to_double(Register to, Register from) {
  emit(arithmetic(kI2fWide, to, {0}, from, 0x201c00), Timing::awaited);
}

void Assembler::magnitude_of_double(Register to, Register from) {
  emit(arithmetic(kDadd, to, kZero, Register{0}, 0x400 | from.number), timing_of_doubles());
}

void Assembler::add_bfloat_pairs(Register to, Register a, Register b) {
  constexpr std::uint32_t kOnes = 0x3f80'3f80;
  emit(arithmetic(kHfma2, to, a, kOnes, 0x200000 | b.number), Timing::slow);
}

void Assembler::widen(Register to, Register from, int element, DType type) {
  from = from + element * size_of(type) / 4;
  if (type == DType::f64) {
    move(to, from);
    return move(to + 1, from + 1);
  }
  if (type == DType::bf16) permute(to, from, kZero, element % 2 == 0 ? 0x1044 : 0x3244);
  if (type == DType::f16)
    emit(arithmetic(kHadd2, to, kZero, from, 0x4100).with(60, 2, 2 + element % 2), Timing::slow);
  emit(arithmetic(kF2fWide, to, {0}, type == DType::f32 ? from : to, 0x201800), Timing::awaited);
}

void Assembler::narrow(Register to, Register from, DType type) {
  if (type == DType::f64) return widen(to, from, 0, type);
  emit(arithmetic(kF2fWide, to, {0}, from, 0x301000), Timing::awaited);
  if (type != DType::f32)
    emit(arithmetic(kF2fp, to, kZero, to, type == DType::f16 ? 0xff : 0x10ff), Timing::slow);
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

void Assembler::load_shared(Register to, Register address) {
  emit(made_of(kConstantForm | kLds, to.number, address.number, 0, 0x800), Timing::awaited);
}

void Assembler::store_shared(Register address, Register value) {
  emit(made_of(kRegisterForm | kSts, 0, address.number, value.number, 0x800), Timing::read_later);
}

void Assembler::update_shared(Register old, Register address, Update how, Register value) {
  emit(made_of(kRegisterForm | kAtoms, old.number, address.number, value.number, static_cast<int>(how) << 23),
       Timing::awaited);
}

void Assembler::spill(Register stack, const std::vector<Register>& pairs) {
  for (std::uint32_t i = 0; i < pairs.size(); ++i) {
    emit(made_of(kRegisterForm | kStl, 0, stack.number, (0 - 8 * (i + 1)) << 8 | pairs[i].number, 0x100a00),
         Timing::read_later);
  }
}

void Assembler::fill(Register stack, const std::vector<Register>& pairs) {
  for (std::uint32_t i = 0; i < pairs.size(); ++i) {
    emit(made_of(kConstantForm | kLdl, pairs[i].number, stack.number, (0 - 8 * (i + 1)) << 8, 0x100a00),
         Timing::awaited);
  }
}

int Assembler::branch(int target) {
  emit(made_of(kConstantForm | kBra, 0, 0, 0, 0x3800000), Timing::jump);
  aim(here() - 1, target);
  return here() - 1;
}

int Assembler::call(Register link) {
  move(link, static_cast<std::uint32_t>((here() + 2) * sizeof(Word)));
  emit(made_of(kConstantForm | kCallRelative, 0, 0, 0, 0x3c00000), Timing::jump);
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
  emit(made_of(kConstantForm | kRet, 0, pair.number, 0, 0x3c00000), Timing::jump);
  aim(here() - 1, 0);
}

// Instructions are fetched ahead, so ptxas too ends with a loop and whole lines of nothing.
void Assembler::pad() {
  constexpr int kLine = 8;
  branch(here());
  for (const int end = round_up(here() + kLine, kLine); here() < end;)
    emit(made_of(kConstantForm | kNop, 0, 0, 0, 0));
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
  wait_for_all();
  put(with_predicate(original, 12, std::exchange(guard_, kAlways)), 4, write_barrier,
      read_barrier_of(original));
  if (awaits_result) waits_ = barriers_of(code.back());
}

}  // namespace detshim::sass
