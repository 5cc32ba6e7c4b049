// Tells the fields of an array of structs apart, by how far each address lies from the array's start.
#pragma once

#include "rewrite/analysis/origins.h"

namespace detshim::ptx {

// The values offset + k * step, for any integer k.
struct Stride {
  std::int64_t step = 1;  // 0 for a constant
  std::int64_t offset = 0;
  bool is_from_origin = false;  // the origin's pointer is added to them

  auto operator<=>(const Stride&) const = default;
};

// The bytes that an instruction can touch.
struct Footprint {
  Stride stride;
  int bytes;

  auto operator<=>(const Footprint&) const = default;
};
using Footprints = std::set<Footprint>;

// Whether they share no byte, if the second's origin lies `distance` bytes after the first's.
bool are_apart(const Footprints& first, const Footprints& second, std::int64_t distance = 0);

// It takes an index not to wrap around.
class Strides {
 public:
  Strides(const Code& code, const Origins& origins, const Origin& origin);

  [[nodiscard]] Stride of(const Operand& address) const;

 private:
  // Nothing while an input has no value yet.
  [[nodiscard]] std::optional<Stride> value_of(const Operand& operand) const;
  [[nodiscard]] std::optional<Stride> result_of(const Line& line) const;

  std::vector<std::optional<Stride>> values_;  // by name
};

}  // namespace detshim::ptx
