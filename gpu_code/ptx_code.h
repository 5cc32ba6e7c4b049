// One function's instructions, with their registers numbered and their control flow.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/dtype.h"
#include "gpu_code/ptx_module.h"

namespace detshim::ptx {

// A register, variable or label. Those of one spelling in different scopes differ.
using Name = int;

// Sets of instructions or of names.
using Flags = std::vector<bool>;

enum class Space : std::uint8_t { generic, global, shared, other };

// Of at most 32 bits and without a sign, or else 0.
std::int64_t integer_in(Text word);

struct Operand {
  Text text{};
  Words words{};  // its names and numbers, in order
  std::vector<Name> names{};
  bool is_address = false;
  std::int64_t offset = 0;  // of an address

  [[nodiscard]] bool is_among(const Flags& values) const {
    return std::ranges::any_of(names, [&values](Name name) { return values[name]; });
  }
};

struct Line {
  Text text;
  std::string name;
  Text guard_text{};
  bool is_negated = false;
  std::optional<Name> guard{};
  std::vector<Operand> operands{};
  bool has_result = false;  // in its first operand

  [[nodiscard]] Mnemonic mnemonic() const { return {name}; }
  [[nodiscard]] std::span<const Name> writes() const;
  [[nodiscard]] std::span<const Operand> inputs() const {
    return std::span(operands).subspan(has_result ? 1 : 0);
  }
  // Throws Declined if it has too few.
  [[nodiscard]] const Operand& input(std::size_t index) const;
  [[nodiscard]] const Operand* address() const;
  [[nodiscard]] Space space() const;
  // Such as ".v4.f32".
  [[nodiscard]] std::string type() const;
  [[nodiscard]] int bytes() const;
  // The narrowest one in its name.
  [[nodiscard]] std::optional<DType> float_type() const;
};

class Code {
 public:
  explicit Code(Text body);

  [[nodiscard]] Flags lines_that(const std::function<bool(const Line&)>& test) const;

  // What can run from one of the lines `firsts` on, or after one of `starts`. `stops` are reached and not
  // passed.
  [[nodiscard]] Flags from(const std::vector<int>& firsts, const Flags& stops) const;
  [[nodiscard]] Flags after(const Flags& starts, const Flags& stops = {}) const;

  // Calls update(line, element) for each result of each line, and again for a name's readers whenever it
  // returns that the name's value has changed.
  void settle(const std::function<bool(const Line&, std::size_t)>& update) const;

  // `sources`, and the names whose values depend on them, other than through memory or a branch.
  [[nodiscard]] Flags computed_from(std::span<const Name> sources) const;

  // An address as a name and an offset, through copies and additions of constants.
  [[nodiscard]] std::pair<Text, std::int64_t> base_of(const Operand& address) const;

  // The names whose values can reach memory, a branch or a call.
  [[nodiscard]] Flags used_names() const;

  [[nodiscard]] bool is_float_register(Text spelling) const;

  std::vector<Line> lines;
  std::vector<Text> spellings;            // by name
  std::vector<std::vector<int>> writers;  // lines, by name
  std::vector<std::vector<int>> readers;
  std::map<Text, std::pair<Space, Variable>> variables;  // those in memory that the body declares
  std::vector<Text> debug_lines;

 private:
  struct Scope {
    int number;
    std::vector<Text> declared{};
  };

  Name name_of(Text word);
  void declare(const Statement& statement);
  void add(const Statement& statement);

  std::vector<Text> float_registers_;  // as they are declared
  std::vector<Scope> scopes_{{0}};
  std::map<std::pair<int, Text>, Name> names_;
  std::multimap<Text, int> labels_;
};

}  // namespace detshim::ptx
