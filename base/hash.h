#pragma once

#include <cstdint>
#include <string_view>

namespace detshim {

// FNV-1a, which is the same in every build and release.
class Hash {
 public:
  Hash& add(std::string_view bytes) {
    for (const unsigned char c : bytes) value_ = (value_ ^ c) * 0x100000001b3;
    return *this;
  }
  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace detshim
