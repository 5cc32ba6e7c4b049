// Ids of the remedies that are code and not signatures. DETSHIM_DISABLE takes them, and reports name them.
#pragma once

#include <array>
#include <string_view>

namespace detshim {

// Rows of (constant, id, what it does). After a change, refresh the manual as formats/settings.h says.
// clang-format off
#define DETSHIM_REMEDY_IDS(X) \
  X(kConvolutionSteering, "cudnn.convolution", "picks a deterministic cuDNN convolution, without timing") \
  X(kCudnnAttention, "cudnn.attention", "replaces the kernels of cuDNN's attention that add with atomics, on Hopper, or picks its deterministic ones") \
  X(kMaxPoolSteering, "cudnn.max_pool", "turns on cuDNN's deterministic max pooling") \
  X(kCtcSteering, "cudnn.ctc", "picks cuDNN's deterministic CTC loss") \
  X(kSamplerSteering, "cudnn.sampler", "replaces the input gradient of cuDNN's spatial sampler") \
  X(kXlaSteering, "xla", "turns on XLA's deterministic ops, and keeps its scatters fast") \
  X(kBiasTunerSteering, "tf.bias_grad.tuner", "gives TensorFlow's two timed bias gradients one replacement") \
  X(kRnnSteering, "tf.rnn_tuner", "keeps TensorFlow from timing cuDNN's RNN algorithms") \
  X(kBlasAtomicsSteering, "cublas.atomics", "keeps cuBLAS's atomics mode off") \
  X(kBlasChoiceSteering, "cublas.matmul_choice", "leaves cuBLAS and cuBLASLt one algorithm to choose from") \
  X(kBlasWorkspaceSteering, "cublas.workspace", "gives cuBLAS workspaces of one size") \
  X(kSparseSteering, "cusparse.product", "picks cuSPARSE's deterministic SpMV and SpMM") \
  X(kCollectiveSteering, "nccl.algorithm", "has NCCL sum in a ring") \
  X(kAttentionSteering, "torch.attention.choice", "has PyTorch prefer flash attention to cuDNN's, where that has no remedy") \
  X(kCompileSteering, "torch.compile.choice", "has `torch.compile` choose without timing") \
  X(kCompiledAssignments, "torch.assign.compiled", "has `torch.compile` leave assignments at indices to PyTorch's kernels") \
  X(kTunableSteering, "torch.tunable", "keeps TunableOp from timing, and from reading the winners of earlier runs") \
  X(kTritonSteering, "triton.choice", "has `triton.autotune` choose without timing") \
  X(kXlaCacheSteering, "xla.cache", "keeps JAX from giving XLA the winners of earlier runs") \
  X(kTransformerEngineSteering, "transformer_engine", "has Transformer Engine use its deterministic attention") \
  X(kMambaSteering, "mamba", "turns on the deterministic modes of Mamba and causal-conv1d") \
  X(kFlashAttentionSteering, "flash_attn", "has Transformers ask flash-attn for its deterministic gradient") \
  X(kHorovodSteering, "horovod", "keeps Horovod from packing tensors in the order in which they are ready") \
  X(kNativeSteering, "torch.native", "has PyTorch use its built-in kernels, and not those that it compiles from Python") \
  X(kRewriting, "rewrite", "rewrites kernels that have no signature. Without it they count as not fixed") \
  X(kPatching, "rewrite.patch", "patches the machine code of those that have no PTX")
// clang-format on

#define DETSHIM_CONSTANT(constant, id, help) inline constexpr std::string_view constant = id;
DETSHIM_REMEDY_IDS(DETSHIM_CONSTANT)
#undef DETSHIM_CONSTANT

#define DETSHIM_ELEMENT(constant, id, help) constant,
inline constexpr std::array kBuiltInRemedies{DETSHIM_REMEDY_IDS(DETSHIM_ELEMENT)};
#undef DETSHIM_ELEMENT

}  // namespace detshim
