// What a scan learns about a kernel.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace detshim {

// From best to worst.
enum class Verdict : std::uint8_t { clean, suspect, nondeterministic };

inline constexpr std::array<std::string_view, 3> kVerdictNames{"clean", "suspect", "nondeterministic"};

struct Finding {
  Verdict verdict = Verdict::clean;
  const char* reason = "";
  bool may_wait = false;  // it has an instruction with which a kernel can watch for another's writes

  void worsen(const Finding& other) {
    may_wait = may_wait || other.may_wait;
    if (other.verdict > verdict) *this = {other.verdict, other.reason, may_wait};
  }
};

inline constexpr Finding kAtomicAdd{Verdict::nondeterministic, "it adds floats with atomics"};
inline constexpr Finding kBulkAdd{Verdict::nondeterministic, "it adds with a bulk reduction"};
inline constexpr Finding kLoopArithmetic{Verdict::nondeterministic,
                                         "it does float arithmetic in a compare-and-swap loop"};
inline constexpr Finding kUnknownLoop{Verdict::suspect, "it has a compare-and-swap whose purpose is unclear"};
inline constexpr Finding kSlots{Verdict::suspect,
                                "an atomic hands out its slots, in the order in which threads come"};
inline constexpr Finding kLockedArithmetic{Verdict::suspect, "it does float arithmetic under a lock"};
inline constexpr Finding kLookBack{Verdict::suspect,
                                   "it sums floats by look-back, in groups that follow the timing"};
inline constexpr Finding kMulticastAdd{Verdict::suspect, "it adds floats across GPUs in a multicast load"};
inline constexpr Finding kIndirectCall{Verdict::suspect,
                                       "it calls through a pointer, maybe to code with float atomics"};
inline constexpr Finding kOldMachineCode{Verdict::suspect, "it has only machine code from before sm_70"};
inline constexpr Finding kNewMachineCode{Verdict::suspect,
                                         "its machine code is of a generation that detshim does not know"};
inline constexpr Finding kUnreadablePtx{Verdict::suspect, "its PTX is nested too deeply to follow"};
inline constexpr Finding kWatchesMemory{.may_wait = true};

struct ScannedKernel {
  std::string_view symbol;
  std::vector<std::size_t> parameter_sizes;
  Finding finding;
  std::string_view code;  // its own machine code or PTX
};

// Is called once for each kernel in each image. The texts are valid only during the call.
using KernelVisitor = std::function<void(const ScannedKernel&)>;

}  // namespace detshim
