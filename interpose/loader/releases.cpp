#include "interpose/loader/releases.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace detshim {
namespace {

// Such as site-packages/torch/lib/libtorch_cuda.so, beside site-packages/torch-2.11.0+cu130.dist-info.
bool is_of(const std::filesystem::path& library, std::string_view package, std::string_view version) {
  const std::string prefix =
      fmt::format("{}-{}.", package, version.substr(0, version.find('.', version.find('.') + 1)));
  for (std::filesystem::path folder = library; folder.has_relative_path();) {
    folder = folder.parent_path();
    if (folder.filename() != package) continue;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder.parent_path(), ignored)) {
      if (entry.path().extension() == ".dist-info" && entry.path().filename().string().starts_with(prefix))
        return true;
    }
  }
  return false;
}

}  // namespace

bool is_of_release(const std::string& library_path, std::span<const std::string> releases) {
  std::error_code ignored;
  const std::filesystem::path library = std::filesystem::absolute(library_path, ignored);
  return std::ranges::any_of(releases, [&library](std::string_view release) {
    const std::size_t space = release.find(' ');
    return is_of(library, release.substr(0, space), release.substr(space + 1));
  });
}

}  // namespace detshim
