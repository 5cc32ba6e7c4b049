#include "formats/setup.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/hash.h"

namespace detshim {
namespace {

// Libraries whose variables mostly pick kernels or precision, and who add more in each release.
constexpr auto kFamilies = std::to_array<std::string_view>(
    {"CUBLAS_", "CUBLASLT_", "CUDNN_", "NVTE_", "PYTORCH_TUNABLEOP_", "TF_CUDNN_", "TF_ENABLE_",
     "TF_AUTO_MIXED_PRECISION_", "TORCH_CUDNN_", "TORCH_DISABLE_NATIVE_", "TORCHINDUCTOR_"});

// In a family, these words mark what only says where things are or what to print, and may differ by rank.
constexpr auto kIncidentalWords = std::to_array<std::string_view>(
    {"CACHE", "DEBUG",   "DIR",  "DUMP",    "FILE",   "FILENAME", "HOME",     "INCLUDE",
     "LIB",   "LIBRARY", "LOG",  "LOGDEST", "LOGERR", "LOGINFO",  "LOGLEVEL", "LOGWARN",
     "PATH",  "REDIS",   "ROOT", "THREADS", "TRACE",  "VERBOSE",  "VERSION"});

constexpr auto kSingles = std::to_array<std::string_view>({"CAUSAL_CONV1D_DETERMINISTIC",
                                                           "CUDA_FORCE_PTX_JIT",
                                                           "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
                                                           "CUDNN_ERRATA_JSON_FILE",
                                                           "CUPY_ACCELERATORS",
                                                           "CUPY_TF32",
                                                           "DISABLE_ADDMM_CUDA_LT",
                                                           "FLASH_ATTENTION_DETERMINISTIC",
                                                           "HOROVOD_FUSION_THRESHOLD",
                                                           "JAX_DEFAULT_MATMUL_PRECISION",
                                                           "JAX_DEFAULT_PRNG_IMPL",
                                                           "JAX_DISABLE_JIT",
                                                           "JAX_ENABLE_X64",
                                                           "JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES",
                                                           "JAX_THREEFRY_PARTITIONABLE",
                                                           "KERAS_BACKEND",
                                                           "MAMBA_DETERMINISTIC",
                                                           "MKL_CBWR",
                                                           "MKL_NUM_THREADS",
                                                           "NCCL_ALGO",
                                                           "NCCL_BUFFSIZE",
                                                           "NCCL_COLLNET_ENABLE",
                                                           "NCCL_MAX_CTAS",
                                                           "NCCL_MAX_NCHANNELS",
                                                           "NCCL_MIN_CTAS",
                                                           "NCCL_MIN_NCHANNELS",
                                                           "NCCL_NTHREADS",
                                                           "NCCL_NVLS_ENABLE",
                                                           "NCCL_PROTO",
                                                           "NVIDIA_TF32_OVERRIDE",
                                                           "OMP_NUM_THREADS",
                                                           "TF_DETERMINISTIC_OPS",
                                                           "TF_MATMUL_AUTOTUNE_ENABLE",
                                                           "TF_NUM_INTRAOP_THREADS",
                                                           "TF_USE_CUBLASLT",
                                                           "TF_USE_CUDNN_BATCHNORM_SPATIAL_PERSISTENT",
                                                           "TF_USE_LEGACY_KERAS",
                                                           "TF_XLA_FLAGS",
                                                           "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
                                                           "TORCH_BLAS_PREFER_CUBLASLT",
                                                           "TORCH_COMPILE_DISABLE",
                                                           "TORCH_LINALG_PREFER_CUSOLVER",
                                                           "TORCHDYNAMO_DISABLE",
                                                           "TRITON_CACHE_AUTOTUNING",
                                                           "TRITON_DEFAULT_FP_FUSION",
                                                           "TRITON_F32_DEFAULT",
                                                           "XLA_FLAGS"});

// These can name a file, of which the content counts and not the place.
constexpr auto kFileNames =
    std::to_array<std::string_view>({"CUDNN_ERRATA_JSON_FILE", "TF_XLA_FLAGS", "XLA_FLAGS"});

bool changes_bits(std::string_view name) {
  if (std::ranges::count(kSingles, name) > 0) return true;
  if (std::ranges::none_of(kFamilies, [name](std::string_view start) { return name.starts_with(start); }))
    return false;
  return std::ranges::none_of(split(name, "_"), [](const std::string& word) {
    return std::ranges::count(kIncidentalWords, word) > 0;
  });
}

std::string describe(std::string_view name, const std::string& value) {
  std::error_code no_file;
  if (std::ranges::count(kFileNames, name) == 0 || !std::filesystem::is_regular_file(value, no_file))
    return value;
  std::ifstream file(value, std::ios::binary);
  const std::string content(std::istreambuf_iterator<char>(file), {});
  return fmt::format("a file with the hash {:016x}", Hash().add(content).value());
}

}  // namespace

Setup setup_of(const Settings& settings) {
  const std::set disabled(settings.disabled.begin(), settings.disabled.end());
  return {{"mode", std::string(kModeNames[static_cast<std::size_t>(settings.mode)])},
          {"disabled", fmt::format("{}", fmt::join(disabled, ","))},
          {"scratch", fmt::format("{} bytes", settings.scratch_bytes)},
          {"xla", std::string(kXlaNames[static_cast<std::size_t>(settings.xla)])}};
}

Setup variables_that_change_bits(const char* const* environment) {
  Setup setup;
  for (const auto& [name, value] : variables_in(environment)) {
    if (changes_bits(name)) setup["variable " + name] = describe(name, value);
  }
  return setup;
}

}  // namespace detshim
