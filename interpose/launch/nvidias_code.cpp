#include "interpose/launch/nvidias_code.h"

#include <map>
#include <mutex>

#include "base/lasting.h"
#include "gpu_code/image.h"
#include "gpu_code/nvidias_libraries.h"
#include "interpose/launch/registered_fatbins.h"

namespace detshim {
namespace {

// Fatbins are most of a framework's library, and would have to be read from disk.
bool has_mark_beside_fatbins(const Module& module) {
  std::vector<Bytes> fatbins = fatbins_registered_by(module);
  std::ranges::sort(fatbins, {}, &Bytes::data);
  for (Bytes segment : module.constants) {
    for (const Bytes fatbin : fatbins) {
      if (fatbin.begin() < segment.begin() || fatbin.begin() >= segment.end()) continue;
      if (has_nvidias_mark({segment.begin(), fatbin.begin()})) return true;
      segment = {image_at(fatbin).end(), segment.end()};
    }
    if (has_nvidias_mark(segment)) return true;
  }
  return false;
}

}  // namespace

bool is_nvidias_kernel(std::string_view symbol, std::string_view library, const std::string& path) {
  return is_nvidias_library(library) || (names_nvidias_library(symbol) && holds_nvidias_library(path));
}

bool holds_nvidias_library(const std::string& path) {
  // Before the lock, because this takes the loader's.
  const std::vector<Module> modules = loaded_modules();
  const auto module = std::ranges::find(modules, path, &Module::path);
  if (module == modules.end()) return true;
  auto& [mutex, known] =
      immortal<std::pair<std::mutex, std::map<std::pair<std::string, std::uintptr_t>, bool>>>();
  const std::scoped_lock lock(mutex);
  const std::pair key(path, module->begin);
  if (!known.contains(key)) known.emplace(key, has_mark_beside_fatbins(*module));
  return known.at(key);
}

}  // namespace detshim
