#include "interpose/launch/nvidias_code.h"

#include <map>
#include <mutex>

#include "base/lasting.h"
#include "gpu_code/image.h"
#include "interpose/launch/registered_fatbins.h"

namespace detshim {
namespace {

constexpr std::array kLibraries{"cublas",   "cudnn",    "cudss",      "cufft",        "curand", "cusolver",
                                "cusparse", "cutensor", "custatevec", "cudensitymat", "npp",    "nvblas",
                                "nvcomp",   "nvinfer",  "nvjpeg",     "nvoptix"};

// Only the libraries' own host code has these: their settings' names, and one of cuDNN's namespaces.
constexpr std::array kMarks{"CUBLAS_LOGDEST_DBG", "CUBLASLT_LOG_MASK",    "CUSOLVERDN_LOG_MASK",
                            "CUSPARSE_LOG_MASK",  "CUSPARSELT_LOG_LEVEL", "CUFFT_FORCE_LTO",
                            "N5cudnn7backend"};

bool has_mark(Bytes bytes) {
  return std::ranges::any_of(kMarks, [bytes](Bytes mark) { return find_in(bytes, mark, 0) != Bytes::npos; });
}

// Fatbins are most of a framework's library, and would have to be read from disk.
bool has_mark_beside_fatbins(const Module& module) {
  std::vector<Bytes> fatbins = fatbins_registered_by(module);
  std::ranges::sort(fatbins, {}, &Bytes::data);
  for (Bytes segment : module.constants) {
    for (const Bytes fatbin : fatbins) {
      if (fatbin.begin() < segment.begin() || fatbin.begin() >= segment.end()) continue;
      if (has_mark({segment.begin(), fatbin.begin()})) return true;
      segment = {image_at(fatbin).end(), segment.end()};
    }
    if (has_mark(segment)) return true;
  }
  return false;
}

}  // namespace

bool is_nvidias_kernel(std::string_view symbol, std::string_view library, const std::string& path) {
  const auto is_library = [library](std::string_view name) {
    return library.starts_with("lib") && library.substr(3).starts_with(name);
  };
  const auto is_in_symbol = [symbol](std::string_view name) {
    return symbol.find(name) != std::string_view::npos;
  };
  return std::ranges::any_of(kLibraries, is_library) ||
         (std::ranges::any_of(kLibraries, is_in_symbol) && holds_nvidias_library(path));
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
