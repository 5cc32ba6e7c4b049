// The reader of PTX instructions: one function's, with their registers numbered and their control flow.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "gpu_code/dataflow.h"
#include "gpu_code/ptx_module.h"

namespace detshim::ptx {

enum class Space : std::uint8_t { generic, global, shared, other };

struct Operand {
  Text text{};
  Words words{};  // its names and numbers, in order
  std::vector<Name> names{};
  bool is_address = false;
  std::int64_t offset = 0;  // of an address

  // As a call's results and arguments are.
  [[nodiscard]] bool is_list() const { return text.starts_with('('); }
  [[nodiscard]] bool is_among(const Flags& values) const { return any_among(names, values); }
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
  [[nodiscard]] Names writes() const;
  [[nodiscard]] std::span<const Operand> inputs() const {
    return std::span(operands).subspan(has_result ? 1 : 0);
  }
  // Throws Declined if it has too few.
  [[nodiscard]] const Operand& input(std::size_t index) const;
  [[nodiscard]] const Operand* address() const;
  [[nodiscard]] Space space() const;
  [[nodiscard]] int bytes() const;
  [[nodiscard]] std::optional<DType> float_type() const { return mnemonic().float_type(); }
};

// Each of `lines` has the instruction of the same index. Names of one spelling in different scopes differ.
class Code : public Dataflow {
 public:
  // With `is_wanted`, only some instructions are taken apart and kept. Throws Declined.
  explicit Code(Text body, bool (*is_wanted)(Mnemonic) = nullptr);

  // It then reads, writes and does nothing.
  void leave_out(int index);

  [[nodiscard]] Flags lines_that(const std::function<bool(const Line&)>& test) const;

  // What can run from one of the lines `firsts` on, or after one of `starts`. `stops` are reached and not
  // passed.
  [[nodiscard]] Flags from(const std::vector<int>& firsts, const Flags& stops) const;
  [[nodiscard]] Flags after(const Flags& starts, const Flags& stops = {}) const;

  // Calls update(line, element) for each result of each line, and again for a name's readers whenever it
  // returns that the name's value has changed.
  void settle(const std::function<bool(const Line&, std::size_t)>& update) const;

  // An address as a name and an offset, through copies and additions of constants.
  [[nodiscard]] std::pair<Text, std::int64_t> base_of(const Operand& address) const;

  [[nodiscard]] bool is_float_register(Text spelling) const;

  std::vector<Line> lines;
  std::vector<Text> spellings;                           // by name
  std::map<Text, std::pair<Space, Variable>> variables;  // those in memory that the body declares
  std::vector<Text> debug_lines;

 private:
  // With a count it is a range, such as %r<9>.
  struct Declared {
    Text name;
    std::optional<std::int64_t> count;
  };
  struct Scope {
    std::vector<Declared> declared;
    std::unordered_map<Text, Name> names;
  };

  static bool declares(const std::vector<Declared>& declarations, Text word);
  Name name_of(Text word);
  void declare(const Statement& statement);
  void add(const Statement& statement);

  std::vector<Declared> float_registers_;
  std::vector<Scope> scopes_ = std::vector<Scope>(1);
  std::multimap<Text, int> labels_;
};

}  // namespace detshim::ptx
