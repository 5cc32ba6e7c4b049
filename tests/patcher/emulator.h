// Runs a listing on the CPU, with its warps in a random order. It is a test aid, and no stand-in for a GPU:
// its latencies are assumed.
//
// It throws std::runtime_error where the hardware would give wrong values silently: for a register that is
// used before its barrier or its stall is over, or that the kernel does not own. It also does so if a patch
// splits a warp, or an instruction uses a register that the decoder does not name.
#pragma once

#include "tests/patcher/lane.h"

namespace detshim::test {

struct Emulation {
  const Listing& code;
  const Listing& original;  // what `code` has after its end is a patch's
  int registers;
  unsigned blocks;
  unsigned threads;
  std::string parameters;
  std::size_t shared_bytes = 0;  // from address 0
  std::string addresses{};       // the constant bank of that name

  void run(GlobalMemory& memory, unsigned seed) const;
};

}  // namespace detshim::test
