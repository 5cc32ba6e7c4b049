// Which of a kernel's pointers each of its addresses can come from.
#pragma once

#include <set>

#include "gpu_code/ptx_code.h"

namespace detshim::ptx {

struct Origin {
  // `unknown` is a pointer that was read from memory, and `own` the thread's stack or constants.
  enum class Kind : std::uint8_t { unknown, parameter, global, shared, own };

  Kind kind = Kind::unknown;
  Text variable{};  // empty for dynamic shared memory, which all its declarations share
  std::size_t parameter = 0;
  std::size_t offset = 0;  // in the parameter

  auto operator<=>(const Origin&) const = default;
};

using OriginSet = std::set<Origin>;

// Where an access can go.
struct Targets {
  OriginSet global;
  OriginSet shared;  // never unknown: that stands for every variable
};

class Origins {
 public:
  Origins(const Module& module, const Item& kernel, const Code& code);

  [[nodiscard]] Targets of(const Operand& address, Space space) const;

  // Where an origin's pointer enters the code: as a name that nothing writes, or as a result of a line.
  [[nodiscard]] bool is_name_of(const Origin& origin, Name name) const;
  [[nodiscard]] bool loads(const Origin& origin, const Line& line, std::size_t element) const;

 private:
  // A value that is known to be a pointer outweighs those that are added to it.
  struct Value {
    bool is_pointer = false;
    OriginSet origins{};
  };

  [[nodiscard]] Value loaded_parameter(const Line& line, std::size_t element) const;
  [[nodiscard]] Value result_of(const Line& line, std::size_t element) const;
  void seed(const Module& module);
  void spread(bool with_origins);

  const Code& code_;
  std::vector<Variable> parameters_;
  std::vector<Value> values_;  // by name
  OriginSet shared_;
  OriginSet generic_shared_;  // those whose generic address is taken
};

}  // namespace detshim::ptx
