#pragma once

#include <cstring>
#include <filesystem>
#include <string>
#include <utility>

#include "base/formatted.h"

namespace detshim::cli {

// A new folder, which is removed with all that it holds.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::filesystem::path& start) : path_(start.string() + "-XXXXXX") {
    if (!mkdtemp(path_.data())) {
      throw std::runtime_error(
          formatted("cannot make a folder in {}: {}", start.parent_path().string(), std::strerror(errno)));
    }
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  // Returns the path.
  std::string keep() { return std::exchange(path_, ""); }

 private:
  std::string path_;
};

}  // namespace detshim::cli
