// Running sums and products. The elements are cut into chunks of whole tiles. A tile is scanned by one block
// in a fixed tree, a chunk's tiles left to right, and the chunks before it in a fixed tree again. Changing a
// number in this file changes results: see CHANGELOG.md.
#pragma once

#include <cstdint>

namespace detshim::prefix {

inline constexpr int kThreads = 256;
inline constexpr int kItems = 8;
inline constexpr int kTile = kThreads * kItems;
inline constexpr int kMaxChunks = 1024;

struct Params {
  const void* data;
  void* out;  // null: only the chunks' totals are wanted
  std::int64_t elements;
  std::int64_t chunk_elements;
  int chunks;
  void* totals;  // if null, one block takes all chunks
};

}  // namespace detshim::prefix
