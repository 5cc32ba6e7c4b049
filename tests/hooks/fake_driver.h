// What a test program needs to know about the fake libcuda.so.1.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// A CUfunction or CUkernel is a pointer to one of these.
struct FakeKernel {
  const char* symbol;
  std::vector<std::size_t> parameter_sizes{};
  bool is_cukernel = false;
  std::uintptr_t module = 0;
};

// Streams are plain numbers. This one is always capturing, and work on the next never finishes.
inline constexpr std::uintptr_t kCapturingStream = 0x100;
inline constexpr std::uintptr_t kStuckStream = 0x200;

// From now on cuLaunchKernelEx calls `taker` and does nothing else.
using LaunchTaker = void (*)(const unsigned* grid, void** parameters);
extern "C" void fake_take_launches_ex(LaunchTaker taker);

inline constexpr int kFakeMultiprocessors = 132;

// The kernel in cli/self_test.ptx, which the rewriter takes.
inline constexpr char kRewritableSymbol[] = "NAME";

inline constexpr char kSegmentSumSymbol[] =
    "_ZN10tensorflow27UnsortedSegmentCustomKernelIflNS_14AtomicSumOpGpuEEEvlllPKT0_PKT_PS5_";
