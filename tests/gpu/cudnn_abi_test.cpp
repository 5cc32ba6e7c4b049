// Compiles only if interpose/steer/cudnn/abi.h agrees with cuDNN's own headers.
#include <cudnn.h>

#include "interpose/steer/cudnn/abi.h"

namespace detshim::cudnn {

constexpr bool same(int ours, int theirs) { return ours == theirs; }

static_assert(same(kNotSupported, CUDNN_STATUS_NOT_SUPPORTED) &&
              same(kInternalError, CUDNN_STATUS_INTERNAL_ERROR));
static_assert(same(kFloat, CUDNN_DATA_FLOAT) && same(kDouble, CUDNN_DATA_DOUBLE) &&
              same(kHalf, CUDNN_DATA_HALF) && same(kBfloat16, CUDNN_DATA_BFLOAT16));
static_assert(same(kEngineIndex, CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
static_assert(same(kKnobChoice, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR) &&
              same(kTypeKnob, CUDNN_TYPE_KNOB_TYPE) &&
              same(kConfigKnobs, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES) &&
              same(kKnobType, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE) &&
              same(kKnobValue, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
static_assert(same(kChannelsFirst, CUDNN_TENSOR_NCHW) && same(kChannelsLast, CUDNN_TENSOR_NHWC));
static_assert(same(kEngine, CUDNN_BACKEND_ENGINE_DESCRIPTOR) &&
              same(kEngineConfig, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR) &&
              same(kVariantPack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR));
static_assert(same(kTypeDataType, CUDNN_TYPE_DATA_TYPE) && same(kTypeInt64, CUDNN_TYPE_INT64) &&
              same(kTypeFloat, CUDNN_TYPE_FLOAT) && same(kTypeDouble, CUDNN_TYPE_DOUBLE) &&
              same(kTypePointer, CUDNN_TYPE_VOID_PTR) &&
              same(kTypeConvolutionMode, CUDNN_TYPE_CONVOLUTION_MODE) &&
              same(kTypeHeuristicsMode, CUDNN_TYPE_HEUR_MODE) &&
              same(kTypeNumericalNote, CUDNN_TYPE_NUMERICAL_NOTE) &&
              same(kTypeDescriptor, CUDNN_TYPE_BACKEND_DESCRIPTOR));
static_assert(same(kConvolutionMode, CUDNN_ATTR_CONVOLUTION_CONV_MODE) &&
              same(kConvolutionDilations, CUDNN_ATTR_CONVOLUTION_DILATIONS) &&
              same(kConvolutionStrides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES) &&
              same(kConvolutionPrePaddings, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS));
static_assert(same(kHeuristicsMode, CUDNN_ATTR_ENGINEHEUR_MODE) &&
              same(kHeuristicsGraph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH) &&
              same(kHeuristicsResults, CUDNN_ATTR_ENGINEHEUR_RESULTS) &&
              same(kConfigEngine, CUDNN_ATTR_ENGINECFG_ENGINE) &&
              same(kPlanConfig, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) &&
              same(kPlanWorkspaceSize, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) &&
              same(kGraphOperations, CUDNN_ATTR_OPERATIONGRAPH_OPS) &&
              same(kEngineGraph, CUDNN_ATTR_ENGINE_OPERATION_GRAPH) &&
              same(kEngineNumericalNotes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE));
static_assert(same(kForwardAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA) &&
              same(kDataGradientAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA) &&
              same(kFilterGradientAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA));
static_assert(same(kTensorDataType, CUDNN_ATTR_TENSOR_DATA_TYPE) &&
              same(kTensorDimensions, CUDNN_ATTR_TENSOR_DIMENSIONS) &&
              same(kTensorStrides, CUDNN_ATTR_TENSOR_STRIDES) &&
              same(kTensorVectorCount, CUDNN_ATTR_TENSOR_VECTOR_COUNT) &&
              same(kTensorId, CUDNN_ATTR_TENSOR_UNIQUE_ID));
static_assert(same(kPackIds, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) &&
              same(kPackPointers, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) &&
              same(kPackWorkspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
static_assert(same(kTrueConvolution, CUDNN_CONVOLUTION) &&
              same(kFallbackHeuristics, CUDNN_HEUR_MODE_FALLBACK) &&
              same(kTensorCoreNote, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) &&
              same(kNarrowsInputsNote, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
              same(kFftNote, CUDNN_NUMERICAL_NOTE_FFT) &&
              same(kNondeterministicNote, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) &&
              same(kDeterministic, CUDNN_DETERMINISTIC) &&
              same(kAtomicDataGradient, CUDNN_CONVOLUTION_BWD_DATA_ALGO_0) &&
              same(kAtomicFilterGradients[0], CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0) &&
              same(kAtomicFilterGradients[1], CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3) &&
              same(kMaxPool, CUDNN_POOLING_MAX) &&
              same(kDeterministicMaxPool, CUDNN_POOLING_MAX_DETERMINISTIC) &&
              same(kDeterministicCtc, CUDNN_CTC_LOSS_ALGO_DETERMINISTIC));
static_assert(sizeof(AlgorithmResult) == sizeof(cudnnConvolutionBwdDataAlgoPerf_t) &&
              offsetof(AlgorithmResult, determinism) ==
                  offsetof(cudnnConvolutionBwdDataAlgoPerf_t, determinism));

}  // namespace detshim::cudnn
