// Which registers an instruction reads and writes. The scanner's reader guesses at what it does not
// know; this one refuses it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "rewrite/sass/generation.h"

namespace detshim::sass {

// The four kinds of register are numbered in one range, the threads' own first.
inline constexpr int kFirstUniformRegister = 256;
inline constexpr int kZeroUniformRegister = 63;
inline constexpr int kFirstPredicate = 320;
inline constexpr int kFirstUniformPredicate = 328;
inline constexpr int kRegisters = 336;
// Stands for the words of a constant bank that an instruction reads as an operand.
inline constexpr int kInBank = kRegisters;

// Neighbouring registers, or with none, a constant.
struct Operand {
  int first = 0;
  int count = 0;
  std::uint32_t constant = 0;
  bool is_negated = false;
  bool is_absolute = false;

  [[nodiscard]] bool is(std::uint32_t value) const { return count == 0 && constant == value && !is_negated; }
  [[nodiscard]] bool is_zero() const { return count == 0 && constant == 0; }
  [[nodiscard]] bool is_in_bank() const { return first == kInBank; }
};

struct Condition {
  int predicate;
  bool is_negated;

  bool operator==(const Condition&) const = default;
};

struct Decoded {
  // Throws Declined.
  Decoded(Word from, const Generation& generation);

  [[nodiscard]] std::vector<int> reads() const;
  [[nodiscard]] std::vector<int> writes() const;
  // What it copies, if that is all that it does.
  [[nodiscard]] std::optional<Operand> moved() const;

  Word word;
  int opcode;            // sm_90's for the same job; of an instruction on uniform registers, that of its twin
  std::string_view ptx;  // the PTX instruction that is nearest to it; empty if it does nothing to values
  std::optional<Condition> guard;
  bool never_runs = false;
  Operand result;
  std::array<Operand, 3>
      sources;                  // of a compare-and-swap, the expected value and the new one are the last two
  std::vector<int> tests;       // the predicates that it writes
  std::vector<int> conditions;  // and those that it reads
  std::int64_t distance = 0;    // how many instructions further on a branch or a call goes

  // For a load of constants or an operand among them, which is at `offset`.
  std::optional<int> bank;
  // For an access to memory, whose address is the first source and the third, if that is uniform.
  int offset = 0;
  int bytes = 0;
  int scale_log2 = 0;               // of the first source
  std::optional<DType> float_type;  // of an atomic
  bool gives_success = false;       // a compare-and-swap whose result is 1 or 0, and not the old value
  Operand descriptor;
};

}  // namespace detshim::sass
