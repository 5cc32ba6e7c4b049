// Compiled kernels on disk. It is only ever a saving: whatever goes wrong reads as a miss.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace detshim {

class CodeCache {
 public:
  static constexpr std::int64_t kDefaultLimit = 512 << 20;

  // With an empty `folder`, nothing is kept. `limit` is in bytes, and is for each user's files.
  explicit CodeCache(std::string folder, std::int64_t limit = kDefaultLimit)
      : folder_(std::move(folder)), limit_(limit) {}

  // `key` is all that the code depends on. A file holds its whole key, so two keys are never confused.
  // The code will run in this job, so a file counts only if none but this user or root can have written it.
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;

  // Other processes see the whole file or none of it. The files that were used longest ago make room.
  void keep(std::string_view key, std::string_view code) const;

 private:
  [[nodiscard]] std::string path_of(std::string_view key) const;
  void tidy() const;

  std::string folder_;
  std::int64_t limit_;
};

}  // namespace detshim
