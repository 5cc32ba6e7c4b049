#include "gpu_code/nvidias_libraries.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace detshim {
namespace {

constexpr std::array kLibraries{"cublas",   "cudnn",    "cudss",      "cufft",        "curand", "cusolver",
                                "cusparse", "cutensor", "custatevec", "cudensitymat", "npp",    "nvblas",
                                "nvcomp",   "nvinfer",  "nvjpeg",     "nvoptix"};

// Only the libraries' own host code has these: their settings' names, and one of cuDNN's namespaces. A space
// stands in each, or the detshim command would have them too, and its self-test could not be patched.
constexpr std::array kMarks{"CUBLAS _LOGDEST_DBG", "CUBLASLT _LOG_MASK",    "CUSOLVERDN _LOG_MASK",
                            "CUSPARSE _LOG_MASK",  "CUSPARSELT _LOG_LEVEL", "CUFFT _FORCE_LTO",
                            "N5cudnn 7backend"};

}  // namespace

bool is_nvidias_library(std::string_view file) {
  return file.starts_with("lib") && std::ranges::any_of(kLibraries, [file](const char* name) {
           return file.substr(3).starts_with(name);
         });
}

bool names_nvidias_library(std::string_view symbol) {
  return std::ranges::any_of(
      kLibraries, [symbol](const char* name) { return symbol.find(name) != std::string_view::npos; });
}

bool has_nvidias_mark(Bytes constants) {
  return std::ranges::any_of(kMarks, [constants](const char* mark) {
    return find_in(constants, replaced(mark, " ", ""), 0) != Bytes::npos;
  });
}

}  // namespace detshim
