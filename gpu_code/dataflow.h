// Instructions as far as PTX and machine code agree on them, and the flow of values through their registers.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/dtype.h"

namespace detshim {

// A register, or in PTX also a variable or label.
using Name = int;
using Names = std::span<const Name>;

// Sets of instructions or of names.
using Flags = std::vector<bool>;

inline bool any_among(Names names, const Flags& set) {
  return std::ranges::any_of(names, [&set](Name name) { return set[name]; });
}

struct Instruction {
  // A reader that does not tell the kinds from `add` on gives `float_arithmetic` or `other`. Nothing is ever
  // proved of those two.
  enum class Kind : std::uint8_t {
    other,
    load,
    private_load,  // of a parameter, or from the thread's stack
    atomic,
    cas,  // its inputs are the expected value and the new one
    call,
    ordering_test,
    float_arithmetic,
    add,  // these three are of floats, and do not clamp
    subtract,
    multiply_add,
    branch,
    equality_test,
    logic,  // on predicates
    move,
    convert,
    mask,
    shift,   // its first input, by its second
    select,  // one of two inputs, by the third
    merge    // the bits of two inputs, as any third says
  };

  // What it does to global or shared memory. A `count` is an integer atomic that adds.
  enum class Access : std::uint8_t { none, load, store, count, exchange };

  Kind kind = Kind::other;
  bool has_effect = true;  // besides its results
  std::optional<Name> guard{};
  std::optional<DType> float_type{};
  int bytes = 0;  // of a compare-and-swap
  Access access = Access::none;
  bool is_shared = false;
  std::vector<Name> writes{};
  std::vector<Name> reads{};          // its inputs, and then what steers it: its address and its guard
  std::array<std::size_t, 5> ends{};  // in `reads`: 0, of each of the first three inputs, and of all inputs

  // Inputs come in order, before anything else is read. A constant has no names.
  void add_input(std::size_t index, Names names) {
    reads.insert(reads.end(), names.begin(), names.end());
    std::fill(ends.begin() + std::min(index + 1, ends.size() - 1), ends.end(), reads.size());
  }
  [[nodiscard]] Names input(std::size_t index) const {
    return Names(reads).first(ends[index + 1]).subspan(ends[index]);
  }
  [[nodiscard]] Names inputs() const { return Names(reads).first(ends.back()); }
  [[nodiscard]] Names steering() const { return Names(reads).subspan(ends.back()); }
  [[nodiscard]] Names address() const {
    return steering().first(steering().size() - (!steering().empty() && reads.back() == guard ? 1 : 0));
  }

  [[nodiscard]] bool is_sum() const { return kind >= Kind::add && kind <= Kind::multiply_add; }
  [[nodiscard]] bool rounds() const { return is_sum() || kind == Kind::float_arithmetic; }
  [[nodiscard]] bool is_test() const {
    return kind == Kind::ordering_test || kind == Kind::equality_test || kind == Kind::logic;
  }
};

// It takes no account of the instructions' order, so it suits code that seldom uses a register twice.
struct Dataflow {
  using Index = std::vector<std::vector<int>>;  // instructions, by name

  Name new_name();
  void append(Instruction instruction);

  // `names`, and all that they lead to. A name leads to next(instruction, name) for each of its `steps`,
  // which are `readers` or `writers`.
  [[nodiscard]] Flags spread(std::vector<Name> names, const Index& steps,
                             const std::function<Names(const Instruction&, Name)>& next) const;

  // `sources`, and the names whose values depend on them, other than through memory or a branch.
  [[nodiscard]] Flags computed_from(Names sources) const;

  // The names whose values can reach memory, a branch or a call.
  [[nodiscard]] Flags used_names() const;

  std::vector<Instruction> instructions;
  Index writers;
  Index readers;
};

}  // namespace detshim
