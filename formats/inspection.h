// What `detshim check`, `hunt` or `tune` asks of the library, through a variable that is not for users.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace detshim {

inline constexpr const char* kInspectionVariable = "DETSHIM_INSPECT";

struct Inspection {
  enum class Kind : std::uint8_t { none, check, hunt, tune };

  Kind kind = Kind::none;
  std::uint64_t most_launches = UINT64_MAX;
  std::uint64_t first_launches = 0;  // of each kernel and shape, to replay
  std::string folder{};              // for the traces or journals

  [[nodiscard]] std::string to_text() const;
  // Any other text asks for nothing.
  static Inspection from_text(std::string_view text);
};

}  // namespace detshim
