// The winners that tuners found by timing, as sorted text. docs/tuning.md describes the format.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace detshim {

inline constexpr int kLockFormat = 1;
inline constexpr std::size_t kMostLockBytes = std::size_t{64} << 20;

// One choice on one GPU model. The name is for people; the key is a hash of all that the winner depends on.
struct LockedChoice {
  std::string gpu;
  std::string tuner;
  std::string name;
  std::uint64_t key = 0;

  auto operator<=>(const LockedChoice&) const = default;
};

// `text` with an underscore for each character that a name or a winner cannot have, and cut to their length.
std::string lock_word(std::string_view text);

struct LockFile {
  // A process notes its winners in a journal: a lock file to which it appends, and in which a later line
  // wins.
  enum class Kind : std::uint8_t { lock, journal };

  std::map<LockedChoice, std::string> winners;

  // Throws std::runtime_error with the path, the line and the cause.
  static LockFile read(const std::string& path, Kind kind = Kind::lock);

  [[nodiscard]] std::string text() const;
  // Comments, spaces and the order of lines do not count.
  [[nodiscard]] std::string hash() const;
};

}  // namespace detshim
