#include "kernel_db/releases.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

namespace detshim {
namespace {

// The first two numbers.
std::pair<int, int> minor_release_of(std::string_view version) {
  std::pair numbers(-1, -1);
  const char* dot = std::from_chars(version.begin(), version.end(), numbers.first).ptr;
  if (dot != version.end() && *dot == '.') std::from_chars(dot + 1, version.end(), numbers.second);
  return numbers;
}

// `versions` is one, such as 2.11.0, whose patch number does not count, or a range such as 2.5-2.9. The
// library is such as site-packages/torch/lib/libtorch_cuda.so, beside
// site-packages/torch-2.11.0+cu130.dist-info. The old TensorFlows are tensorflow_gpu, and one of them is in
// tensorflow_core.
bool is_of(const std::filesystem::path& library, const std::string& package, std::string_view versions) {
  const auto first = minor_release_of(versions);
  const auto last = std::max(first, minor_release_of(versions.substr(versions.find('-') + 1)));
  for (std::filesystem::path folder = library; folder.has_relative_path();) {
    folder = folder.parent_path();
    if (folder.filename() != package && folder.filename() != package + "_core") continue;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder.parent_path(), ignored)) {
      const std::string name = entry.path().filename();
      if (!name.ends_with(".dist-info") ||
          (!name.starts_with(package + "-") && !name.starts_with(package + "_gpu-")))
        continue;
      const auto own = minor_release_of(std::string_view(name).substr(name.find('-', package.size()) + 1));
      if (own >= first && own <= last) return true;
    }
  }
  return false;
}

}  // namespace

bool is_unlisted(const Signature& signature, const std::string& library_path) {
  // A program's own kernel has no release.
  if (!signature.verified || library_path.empty()) return false;
  std::error_code ignored;
  const std::filesystem::path library = std::filesystem::absolute(library_path, ignored);
  return std::ranges::none_of(*signature.verified, [&library](const std::string& release) {
    const std::size_t space = release.find(' ');
    return is_of(library, release.substr(0, space), std::string_view(release).substr(space + 1));
  });
}

}  // namespace detshim
