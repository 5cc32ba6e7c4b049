// The few instructions that a patch is made of.
//
// The hardware checks no dependencies. So an instruction here is held up until those before it are done with
// its registers: by a stall that is longer than their units take, or by their barrier. A branch waits for
// all.
#pragma once

#include <bitset>
#include <vector>

#include "rewrite/sass/decoder.h"

namespace detshim::sass {

// Of a pair, the first.
struct Register {
  int number;

  Register operator+(int later) const { return {number == kZeroRegister ? number : number + later}; }
};
inline constexpr Register kZero{kZeroRegister};

struct Predicate {
  int number;
  bool is_negated = false;

  Predicate operator!() const { return {number, !is_negated}; }
};
inline constexpr Predicate kAlways{kTruePredicate};

// NOLINTBEGIN(*-explicit-constructor): an operand is written as the register or the number itself.
struct Value {
  Value(Register from) : bits(from.number), is_register(true) {}
  Value(std::uint32_t constant) : bits(constant), is_register(false) {}

  std::uint32_t bits;
  bool is_register;
};
// NOLINTEND(*-explicit-constructor)

enum class Relation : std::uint8_t {
  less = 1,
  equal = 2,
  at_most = 3,
  greater = 4,
  unequal = 5,
  at_least = 6,
  unequal_or_nan = 13
};

enum class Special : std::uint8_t {
  shared_bytes = 0x32,
  lower_lanes = 0x39,
  multiprocessor = 0x43,
  clock = 0x50
};

enum class Update : std::uint8_t { add = 0, set_bits = 6 };

// Truth tables, to be combined into that of `logic`.
inline constexpr int kA = 0xf0;
inline constexpr int kB = 0xcc;
inline constexpr int kC = 0xaa;

inline constexpr int kBarriers = 6;
inline constexpr int kNoBarrier = 7;
inline int write_barrier_of(Word word) { return word.bits(110, 3); }
inline Word with_write_barrier(Word word, int barrier) { return word.with(110, 3, barrier); }
inline int read_barrier_of(Word word) { return word.bits(113, 3); }
inline Word with_read_barrier(Word word, int barrier) { return word.with(113, 3, barrier); }
// As a mask to wait for.
inline int barriers_of(Word word) {
  return (1 << write_barrier_of(word) | 1 << read_barrier_of(word)) % (1 << kBarriers);
}

class Assembler {
 public:
  // `descriptor` is a pair of uniform registers that the kernel does not use.
  Assembler(const Generation& generation, std::vector<Word> kernel, int barrier, int descriptor)
      : code(std::move(kernel)), generation_(generation), barrier_(barrier), descriptor_(descriptor) {}

  [[nodiscard]] const Generation& generation() const { return generation_; }
  [[nodiscard]] int here() const { return static_cast<int>(code.size()); }
  // These two hold for the next instruction.
  Assembler& when(Predicate guard);
  void wait_for(int barriers) { waits_ |= barriers; }

  void move(Register to, Value from);
  void move_uniform(Register to, int uniform);
  void read(Register to, Special from);
  void add(Register to, Register a, Value b);
  void subtract(Register to, Register a, Register b);
  void multiply(Register to, Register a, Value b, Register addend = kZero);
  // Into a pair, as `addend` is one.
  void multiply_add(Register to, Register a, Value b, Register addend, bool is_signed = false);
  void logic(Register to, Register a, Value b, Register c, int table);
  void permute(Register to, Register low, Register high, std::uint32_t bytes);
  void shift_left(Register to, Register a, Value by);
  void shift_right(Register to, Register a, Value by);
  void shift_pair_right(Register to, Register pair, Value by);  // gives the low half

  // Unsigned. The result is also `and_if`.
  void test(Predicate to, Register a, Relation relation, Value b, Predicate and_if = kAlways);
  void test_pairs_equal(Predicate to, Register a, Register b, Predicate and_if);
  void test_magnitudes(Predicate to, Register a, Relation relation, Register b, Predicate and_if = kAlways);
  void copy(Predicate to, Predicate from) { test(to, kZero, Relation::equal, kZero, from); }
  void any_lane(Predicate to, Predicate from);
  // Of the lanes that run it, those with the same `key`.
  void find_peers(Register to, Register key);
  void save_predicates(Register to, std::uint32_t mask);
  void restore_predicates(Register from, std::uint32_t mask);

  void add_doubles(Register to, Register a, Register b);
  void subtract_doubles(Register to, Register a, Register b);
  void multiply_doubles(Register to, Register a, Register b);
  void integer_to_double(Register to, Register from);
  void magnitude_of_double(Register to, Register from);
  void add_bfloat_pairs(Register to, Register a, Register b);
  // `from` holds values of `type`, one after the other.
  void widen(Register to, Register from, int element, DType type);
  // A 16-bit result is in the low half, below zeros.
  void narrow(Register to, Register from, DType type);

  void load_parameter(Register to, int offset, int bytes);
  // Comes before any of those that go to global memory.
  void load_descriptor();
  void load_pair(Register to, Register address);
  void store(Register address, int offset, Register value, int bytes);
  void compare_and_swap(Register to, Register address, Register expected_and_new, int bytes);
  void fetch_and_add_double(Register to, Register address, Register value);
  [[nodiscard]] bool can_add_to_memory(DType type) const {
    return generation_.float_atomics.code_of(type) != FloatAtomics::kNone;
  }
  // A 16-bit type's come in pairs.
  void add_to_memory(Register address, Register value, DType type);
  void add_integer_to_memory(Register address, int offset, Register value);

  // These take words.
  void load_shared(Register to, Register address);
  void store_shared(Register address, Register value);
  void update_shared(Register old, Register address, Update how, Register value);

  // To the memory below a stack, and back.
  void spill(Register stack, const std::vector<Register>& pairs);
  void fill(Register stack, const std::vector<Register>& pairs);

  // These return their own place, for `aim`.
  int branch(int target = 0);
  int call(Register link);
  void aim(int branch, int target);
  void return_to(Register pair);
  void pad();

  // Overwrites one of the kernel's own instructions with a branch to here.
  void divert(int index);
  // That instruction again, under the next guard. With `awaits_result`, the next one waits for it.
  void repeat(Word original, bool awaits_result);

  std::vector<Word> code;

 private:
  enum class Timing : std::uint8_t { quick, slow, awaited, slow_and_awaited, read_later, jump };

  [[nodiscard]] Timing timing_of_doubles() const {
    return generation_.has_slow_doubles ? Timing::slow_and_awaited : Timing::slow;
  }
  void stall_until(int cycle);
  void wait_for_all();
  void put(Word word, int stall, int write_barrier, int read_barrier);
  void emit(Word word, Timing timing = Timing::quick);
  [[nodiscard]] Word to_memory(int opcode, Register address, int offset, Register value,
                               std::uint64_t rest) const;

  const Generation& generation_;
  int barrier_;
  int descriptor_;
  Predicate guard_ = kAlways;
  int waits_ = 0;
  int cycle_ = 0;                      // before which the next instruction cannot start
  std::array<int, kRegisters> due_{};  // the cycle by which each register has been written
  std::bitset<kRegisters> writing_;    // these two are behind the barrier
  std::bitset<kRegisters> reading_;
};

}  // namespace detshim::sass
