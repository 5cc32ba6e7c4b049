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
static_assert(same(kInt32, CUDNN_DATA_INT32) && same(kInt64, CUDNN_DATA_INT64) &&
              same(kMatmulOptions, CUDNN_BACKEND_MATMUL_DESCRIPTOR) &&
              same(kMatmul, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) &&
              same(kPlanJson, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION) &&
              same(kSumReduction, CUDNN_REDUCE_TENSOR_ADD));
static_assert(same(kTypeBoolean, CUDNN_TYPE_BOOLEAN) && same(kTypePointwiseMode, CUDNN_TYPE_POINTWISE_MODE) &&
              same(kTypeReduction, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE) &&
              same(kTypeReordering, CUDNN_TYPE_TENSOR_REORDERING_MODE));
static_assert(same(kAdd, CUDNN_POINTWISE_ADD) && same(kMultiply, CUDNN_POINTWISE_MUL) &&
              same(kSubtract, CUDNN_POINTWISE_SUB) && same(kExp, CUDNN_POINTWISE_EXP) &&
              same(kIdentity, CUDNN_POINTWISE_IDENTITY) && same(kGreater, CUDNN_POINTWISE_CMP_GT) &&
              same(kAtLeast, CUDNN_POINTWISE_CMP_GE) && same(kLess, CUDNN_POINTWISE_CMP_LT) &&
              same(kAnd, CUDNN_POINTWISE_LOGICAL_AND) && same(kIndex, CUDNN_POINTWISE_GEN_INDEX) &&
              same(kSelect, CUDNN_POINTWISE_BINARY_SELECT));
static_assert(same(kPointwiseMode, CUDNN_ATTR_POINTWISE_MODE) &&
              same(kPointwiseAxis, CUDNN_ATTR_POINTWISE_AXIS) &&
              same(kMatmulPrecision, CUDNN_ATTR_MATMUL_COMP_TYPE) &&
              same(kReductionOperator, CUDNN_ATTR_REDUCTION_OPERATOR));
static_assert(same(kPointwiseKind, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR) &&
              same(kPointwiseX, CUDNN_ATTR_OPERATION_POINTWISE_XDESC) &&
              same(kPointwiseB, CUDNN_ATTR_OPERATION_POINTWISE_BDESC) &&
              same(kPointwiseY, CUDNN_ATTR_OPERATION_POINTWISE_YDESC) &&
              same(kPointwiseAlpha, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1) &&
              same(kPointwiseBeta, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2) &&
              same(kPointwiseCondition, CUDNN_ATTR_OPERATION_POINTWISE_TDESC));
static_assert(same(kTensorAlignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) &&
              same(kTensorIsVirtual, CUDNN_ATTR_TENSOR_IS_VIRTUAL) &&
              same(kTensorIsByValue, CUDNN_ATTR_TENSOR_IS_BY_VALUE) &&
              same(kTensorReordering, CUDNN_ATTR_TENSOR_REORDERING_MODE) &&
              same(kTensorStarts, CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC));
static_assert(same(kMatmulA, CUDNN_ATTR_OPERATION_MATMUL_ADESC) &&
              same(kMatmulB, CUDNN_ATTR_OPERATION_MATMUL_BDESC) &&
              same(kMatmulC, CUDNN_ATTR_OPERATION_MATMUL_CDESC) &&
              same(kMatmulKind, CUDNN_ATTR_OPERATION_MATMUL_DESC) &&
              same(kMatmulRows, CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC) &&
              same(kMatmulColumns, CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC) &&
              same(kMatmulDepth, CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC));
static_assert(same(kReductionX, CUDNN_ATTR_OPERATION_REDUCTION_XDESC) &&
              same(kReductionY, CUDNN_ATTR_OPERATION_REDUCTION_YDESC) &&
              same(kReductionKind, CUDNN_ATTR_OPERATION_REDUCTION_DESC) &&
              same(kReshapeX, CUDNN_ATTR_OPERATION_RESHAPE_XDESC) &&
              same(kReshapeY, CUDNN_ATTR_OPERATION_RESHAPE_YDESC));
static_assert(same(kKernelKnob, CUDNN_KNOB_TYPE_KERNEL_CFG) && same(kDivide, CUDNN_POINTWISE_DIV) &&
              same(kLog, CUDNN_POINTWISE_LOG) && same(kMaxReduction, CUDNN_REDUCE_TENSOR_MAX));
#if CUDNN_VERSION >= 91300
static_assert(same(kAttentionQueries, CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC) &&
              same(kAttentionKeys, CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC) &&
              same(kAttentionValues, CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC) &&
              same(kAttentionOutput, CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC) &&
              same(kAttentionLogSums, CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC) &&
              same(kAttentionScale, CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC) &&
              same(kTileRowsKnob, CUDNN_KNOB_TYPE_TILE_M));
#endif
#if CUDNN_VERSION >= 92400
static_assert(same(kTypeReshapeMode, CUDNN_TYPE_RESHAPE_MODE) &&
              same(kReshapeMode, CUDNN_ATTR_OPERATION_RESHAPE_MODE) &&
              same(kTensorStartUnit, CUDNN_ATTR_TENSOR_RAGGED_OFFSET_MULTIPLIER));
static_assert(same(kBandX, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_XDESC) &&
              same(kBandKeyLengths, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_SEQ_LEN_KVDESC) &&
              same(kBandQueryLengths, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_SEQ_LEN_QDESC) &&
              same(kBandLeft, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_LEFT_BOUND_DESC) &&
              same(kBandRight, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_SHIFT_RIGHT_BOUND_DESC) &&
              same(kBandFill, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_BDESC) &&
              same(kBandY, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_YDESC) &&
              same(kBandComparison, CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_COMPARISON_MODE));
#endif
static_assert(sizeof(AlgorithmResult) == sizeof(cudnnConvolutionBwdDataAlgoPerf_t) &&
              offsetof(AlgorithmResult, determinism) ==
                  offsetof(cudnnConvolutionBwdDataAlgoPerf_t, determinism));

}  // namespace detshim::cudnn
