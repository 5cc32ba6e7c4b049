// The little of cuDNN's interface that steering needs, so that building detshim does not need cuDNN.
// tests/gpu/cudnn_abi_test.cpp compares it with the real headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace detshim::cudnn {

using Status = int;
using Handle = void*;
using Descriptor = void*;

inline constexpr Status kSuccess = 0;
inline constexpr Status kNotSupported = 3000;
inline constexpr Status kNotSupportedBefore9 = 9;
inline constexpr Status kInternalError = 4000;

// NOLINTBEGIN(performance-enum-size): these are C enums, as wide as an int.
enum DataType : int { kFloat = 0, kDouble = 1, kHalf = 2, kInt32 = 4, kBfloat16 = 9, kInt64 = 10 };
enum Format : int { kChannelsFirst = 0, kChannelsLast = 1 };
enum DescriptorType : int {
  kEngine = 2,
  kEngineConfig = 3,
  kKnobChoice = 7,
  kVariantPack = 16,
  kMatmulOptions = 18,
  kMatmul = 19
};

enum ValueType : int {
  kTypeDataType = 1,
  kTypeBoolean = 2,
  kTypeInt64 = 3,
  kTypeFloat = 4,
  kTypeDouble = 5,
  kTypePointer = 6,
  kTypeConvolutionMode = 7,
  kTypeHeuristicsMode = 8,
  kTypeKnob = 9,
  kTypeNumericalNote = 11,
  kTypePointwiseMode = 14,
  kTypeDescriptor = 15,
  kTypeReduction = 18,
  kTypeReordering = 20,
  kTypeReshapeMode = 31,
};

enum PointwiseMode : int {
  kAdd = 0,
  kMultiply = 1,
  kDivide = 6,
  kSubtract = 9,
  kExp = 13,
  kLog = 15,
  kIdentity = 21,
  kGreater = 302,
  kAtLeast = 303,
  kLess = 304,
  kAnd = 400,
  kIndex = 501,
  kSelect = 601,
};

enum Attribute : int {
  kPointwiseMode = 0,
  kPointwiseAxis = 9,
  kConvolutionMode = 101,
  kConvolutionDilations = 102,
  kConvolutionStrides = 103,
  kConvolutionPrePaddings = 105,
  kHeuristicsMode = 200,
  kHeuristicsGraph = 201,
  kHeuristicsResults = 202,
  kConfigEngine = 300,
  kConfigKnobs = 302,
  kPlanConfig = 401,
  kPlanWorkspaceSize = 402,
  kPlanJson = 405,
  kKnobType = 600,
  kKnobValue = 601,
  // Each of these starts a run of six: alpha, beta, the convolution, and three tensors.
  kForwardAlpha = 700,         // w, x, y
  kDataGradientAlpha = 706,    // w, dx, dy
  kFilterGradientAlpha = 712,  // dw, x, dy
  kPointwiseKind = 750,
  kPointwiseX = 751,
  kPointwiseB = 752,
  kPointwiseY = 753,
  kPointwiseAlpha = 754,
  kPointwiseBeta = 755,
  kPointwiseCondition = 758,
  kGraphOperations = 801,
  kTensorAlignment = 900,
  kTensorDataType = 901,
  kTensorDimensions = 902,
  kTensorStrides = 903,
  kTensorVectorCount = 904,
  kTensorId = 906,
  kTensorIsVirtual = 907,
  kTensorIsByValue = 908,
  kTensorReordering = 909,
  kTensorStarts = 913,
  kTensorStartUnit = 914,
  kPackIds = 1000,
  kPackPointers = 1001,
  kPackWorkspace = 1003,
  kEngineGraph = 1300,
  kEngineIndex = 1301,
  kEngineNumericalNotes = 1303,
  kMatmulPrecision = 1500,
  kMatmulA = 1520,
  kMatmulB = 1521,
  kMatmulC = 1522,
  kMatmulKind = 1523,
  kMatmulRows = 1525,
  kMatmulColumns = 1526,
  kMatmulDepth = 1527,
  kReductionOperator = 1600,
  kReductionX = 1610,
  kReductionY = 1611,
  kReductionKind = 1612,
  kReshapeX = 2200,
  kReshapeY = 2201,
  kReshapeMode = 2202,
  kAttentionQueries = 2800,
  kAttentionKeys = 2801,
  kAttentionValues = 2802,
  kAttentionOutput = 2803,
  kAttentionLogSums = 2804,
  kAttentionScale = 2805,
  kBandX = 3000,
  kBandKeyLengths = 3001,
  kBandQueryLengths = 3002,
  kBandLeft = 3003,
  kBandRight = 3004,
  kBandFill = 3005,
  kBandY = 3006,
  kBandComparison = 3007,
};
// NOLINTEND(performance-enum-size)

inline constexpr int kTrueConvolution = 0;
inline constexpr int kSumReduction = 0;
inline constexpr int kMaxReduction = 3;
inline constexpr int kFallbackHeuristics = 2;
inline constexpr int kKernelKnob = 24;
inline constexpr int kTileRowsKnob = 40;
inline constexpr int kTensorCoreNote = 0;
inline constexpr int kNarrowsInputsNote = 1;
inline constexpr int kFftNote = 3;
inline constexpr int kNondeterministicNote = 4;
inline constexpr int kDeterministic = 1;
inline constexpr int kAtomicDataGradient = 0;
inline constexpr int kAtomicFilterGradients[] = {0, 3};
inline constexpr int kMaxPool = 0;
inline constexpr int kDeterministicMaxPool = 3;
inline constexpr int kDeterministicCtc = 0;

// The three directions' structs share this layout.
struct AlgorithmResult {
  int algorithm;
  Status status;
  float milliseconds;
  std::size_t workspace_bytes;
  int determinism;
  int math_type;
  int reserved[3];
};

// Its functions. In each direction a convolution has two inputs and an output.
using SetAttribute = Status (*)(Descriptor, Attribute, ValueType, std::int64_t, const void*);
using GetAttribute = Status (*)(Descriptor, Attribute, ValueType, std::int64_t, std::int64_t*, void*);
using OnDescriptor = Status (*)(Descriptor);
using Execute = Status (*)(Handle, Descriptor, Descriptor);
using ListAlgorithms = Status (*)(Handle, Descriptor, Descriptor, Descriptor, Descriptor, int, int*,
                                  AlgorithmResult*);
using FindAlgorithmsEx = Status (*)(Handle, Descriptor, void*, Descriptor, void*, Descriptor, Descriptor,
                                    void*, int, int*, AlgorithmResult*, void*, std::size_t);
using Convolve = Status (*)(Handle, const void*, Descriptor, void*, Descriptor, void*, Descriptor, int, void*,
                            std::size_t, const void*, Descriptor, void*);
using SamplerBackward = Status (*)(Handle, Descriptor, const void*, Descriptor, void*, const void*,
                                   Descriptor, void*, const void*, Descriptor, void*, void*, const void*,
                                   void*);
using CtcWorkspace = Status (*)(Handle, Descriptor, Descriptor, const int*, const int*, const int*, int,
                                Descriptor, std::size_t*);
using CtcWorkspaceV8 = Status (*)(Handle, int, Descriptor, Descriptor, Descriptor, std::size_t*);
using CtcLoss = Status (*)(Handle, Descriptor, const void*, const int*, const int*, const int*, void*,
                           Descriptor, void*, int, Descriptor, void*, std::size_t);
using CtcLossV8 = Status (*)(Handle, int, Descriptor, Descriptor, const void*, const int*, const int*,
                             const int*, void*, Descriptor, void*, std::size_t, void*);

}  // namespace detshim::cudnn
