// The environment variables of the libraries beneath detshim that change bits. A report's setup records
// them all, and interpose/steer/ pins some.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "formats/remedy_ids.h"

namespace detshim {

// How a variable gets its value. The user's own is always kept.
enum class Pinning : std::uint8_t {
  none,
  // It is answered when it is read.
  on_read,
  // Python copies the environment and never calls getenv, so it is set when its reader's package is imported.
  on_import,
  // The same, unless there is a lock file: this one would take candidates away.
  on_import_without_lock,
  // interpose/steer/xla.cpp adds to the user's flags those that the reader knows.
  among_xla_flags
};

struct LibraryVariable {
  // With a star at its end, all that start so: these libraries add more in each release.
  const char* name;
  Pinning pinning = Pinning::none;
  std::string_view id{};  // of the remedy that pins it
  // The first is the pinned value. A second may serve as well.
  std::array<const char*, 2> safe{};
  // How the file names start of those who get the answer. Others get the variable as it is. For Python, the
  // module whose import shows that the pin has an effect, or `module:function` if only a call does.
  std::string_view readers{};
  // A value of the user's that is not safe counts as not fixed, unless its kernels are judged when they run.
  bool is_judged_later = false;
  // If so, the file's content counts, and not its place.
  bool can_name_file = false;
};

constexpr bool is_set_on_import(const LibraryVariable& row) {
  return row.pinning == Pinning::on_import || row.pinning == Pinning::on_import_without_lock;
}

// After a change, refresh the manual as formats/settings.h says.
// clang-format off
inline constexpr auto kLibraryVariables = std::to_array<LibraryVariable>({
    {"XLA_FLAGS", Pinning::among_xla_flags, kXlaSteering, {}, {}, false, true},
    {"TF_CUDNN_RNN_USE_AUTOTUNE", Pinning::on_read, kRnnSteering, {"false", "0"}, "libtensorflow"},
    // With buffers of one size, it does not matter which of them another stream has taken. PyTorch reads this
    // too, but gives each stream a workspace of its own.
    {"CUBLAS_WORKSPACE_CONFIG", Pinning::on_read, kBlasWorkspaceSteering, {":4096:8", ":16:8"}, "libcublas"},
    // PyTorch then prefers flash attention, whose gradient has a remedy on every GPU, to cuDNN's.
    {"TORCH_CUDNN_SDPA_DEPRIORITIZED", Pinning::on_read, kAttentionSteering, {"1"}, "libc10", true},
    // A ring's order follows from the topology alone, unlike that of a sum inside a switch. Every reader gets
    // the same answer: frameworks link NCCL in, and its plugins must agree with it.
    {"NCCL_ALGO", Pinning::on_read, kCollectiveSteering, {"Ring"}},
    // PyTorch reads these two only once TunableOp is on. No file can have that name.
    {"PYTORCH_TUNABLEOP_TUNING", Pinning::on_read, kTunableSteering, {"0"}, "lib"},
    {"PYTORCH_TUNABLEOP_FILENAME", Pinning::on_read, kTunableSteering, {"/dev/null/none"}, "lib", true, true},
    {"CAUSAL_CONV1D_DETERMINISTIC", Pinning::on_read, kMambaSteering, {"1"}, "causal_conv1d", true},
    {"HOROVOD_FUSION_THRESHOLD", Pinning::on_read, kHorovodSteering, {"0"}, "mpi_lib"},
    // TORCHINDUCTOR_DETERMINISTIC will not do: PyTorch 2.11 clears it after the first frame that it compiles.
    {"TORCHINDUCTOR_FORCE_FILTER_REDUCTION_CONFIGS", Pinning::on_import_without_lock, kCompileSteering, {"1"}, "torch._inductor.compile_fx", true},
    {"TORCHINDUCTOR_DYNAMIC_SCALE_RBLOCK", Pinning::on_import_without_lock, kCompileSteering, {"0"}, "torch._inductor.compile_fx", true},
    {"TORCHINDUCTOR_SHAPE_PADDING", Pinning::on_import, kCompileSteering, {"0"}, "torch._inductor.compile_fx"},
    // CuTe DSL's scatter_add takes a bulk reduction, and its topk hands out places with a counter.
    {"TORCH_DISABLE_NATIVE_JIT", Pinning::on_import, kNativeSteering, {"1"}, "torch._native", true},
    {"TORCH_DISABLE_NATIVE_AOT", Pinning::on_import, kNativeSteering, {"1"}, "torch._native", true},
    // XLA looks into this cache before it considers its determinism flag.
    {"JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES", Pinning::on_import, kXlaCacheSteering, {"none", "xla_gpu_kernel_cache_file"}, "jax._src.compilation_cache:get_file_cache"},
    {"NVTE_ALLOW_NONDETERMINISTIC_ALGO", Pinning::on_import, kTransformerEngineSteering, {"0"}, "transformer_engine", true},
    {"MAMBA_DETERMINISTIC", Pinning::on_import, kMambaSteering, {"1"}, "mamba_ssm", true},
    {"FLASH_ATTENTION_DETERMINISTIC", Pinning::on_import, kFlashAttentionSteering, {"1"}, "flash_attn", true},

    {.name = "CUDNN_ERRATA_JSON_FILE", .can_name_file = true},
    {.name = "TF_XLA_FLAGS", .can_name_file = true},

    {"CUBLAS_*"},
    {"CUBLASLT_*"},
    {"CUDNN_*"},
    {"NVTE_*"},
    {"PYTORCH_TUNABLEOP_*"},
    {"TF_CUDNN_*"},
    {"TF_ENABLE_*"},
    {"TF_AUTO_MIXED_PRECISION_*"},
    {"TORCH_CUDNN_*"},
    {"TORCH_DISABLE_NATIVE_*"},
    {"TORCHINDUCTOR_*"},

    {"CUDA_FORCE_PTX_JIT"},
    {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"},
    {"CUPY_ACCELERATORS"},
    {"CUPY_TF32"},
    {"DISABLE_ADDMM_CUDA_LT"},
    {"JAX_DEFAULT_MATMUL_PRECISION"},
    {"JAX_DEFAULT_PRNG_IMPL"},
    {"JAX_DISABLE_JIT"},
    {"JAX_ENABLE_X64"},
    {"JAX_THREEFRY_PARTITIONABLE"},
    {"KERAS_BACKEND"},
    {"MKL_CBWR"},
    {"MKL_NUM_THREADS"},
    {"NCCL_BUFFSIZE"},
    {"NCCL_COLLNET_ENABLE"},
    {"NCCL_MAX_CTAS"},
    {"NCCL_MAX_NCHANNELS"},
    {"NCCL_MIN_CTAS"},
    {"NCCL_MIN_NCHANNELS"},
    {"NCCL_NTHREADS"},
    {"NCCL_NVLS_ENABLE"},
    {"NCCL_PROTO"},
    {"NVIDIA_TF32_OVERRIDE"},
    {"OMP_NUM_THREADS"},
    {"TF_DETERMINISTIC_OPS"},
    {"TF_MATMUL_AUTOTUNE_ENABLE"},
    {"TF_NUM_INTRAOP_THREADS"},
    {"TF_USE_CUBLASLT"},
    {"TF_USE_CUDNN_BATCHNORM_SPATIAL_PERSISTENT"},
    {"TF_USE_LEGACY_KERAS"},
    {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"},
    {"TORCH_BLAS_PREFER_CUBLASLT"},
    {"TORCH_COMPILE_DISABLE"},
    {"TORCH_LINALG_PREFER_CUSOLVER"},
    {"TORCHDYNAMO_DISABLE"},
    {"TRITON_CACHE_AUTOTUNING"},
    {"TRITON_DEFAULT_FP_FUSION"},
    {"TRITON_F32_DEFAULT"},
});
// clang-format on

}  // namespace detshim
