// What a kernel adds to each element of a stretch of memory, from which follows how far two correct sums can
// differ. Verification reads it; a rewritten kernel's metered variant fills it.
#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace detshim {

struct Meter {
  struct Reading {
    double magnitude;  // the sum of the addends' absolute values
    unsigned count;
    DType type;
  };

  Reading* readings;  // zero at first
  std::uint64_t begin;
  unsigned bytes;
  unsigned step;  // how many bytes lie between two readings' addresses
};

}  // namespace detshim
