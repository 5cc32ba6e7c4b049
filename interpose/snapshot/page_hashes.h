// Hashes of GPU memory, page by page, for seeing what a kernel changed. A page of zeros has the hash 0.
#pragma once

#include <cstdint>

namespace detshim::pages {

inline constexpr std::uint64_t kBytes = 256 << 10;
inline constexpr int kThreads = 512;

struct Span {
  const unsigned char* start;
  std::uint64_t bytes;
  std::uint64_t first_page;  // among those of all spans
};

// A block takes a page.
struct Params {
  const Span* spans;
  unsigned span_count;
  std::uint64_t* hashes;
};

}  // namespace detshim::pages
