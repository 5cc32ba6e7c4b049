// Where a launch's exact sums in shared memory lie: after what the kernel asked for.
#pragma once

#include <span>
#include <vector>

#include "base/dtype.h"
#include "rewrite/accumulate/job.h"

namespace detshim::rewriter {

struct SharedLayout {
  struct Array {
    std::size_t bytes;  // 0: all the dynamic shared memory
    DType type;
  };

  static SharedLayout of_ptx(std::span<const Array> arrays, std::size_t dynamic_bytes) {
    SharedLayout layout{{}, dynamic_bytes};
    for (const Array& array : arrays) {
      const std::size_t bytes = array.bytes > 0 ? array.bytes : dynamic_bytes;
      const std::size_t limbs = round_up(layout.dynamic_bytes, kVectorBytes);
      layout.words.insert(layout.words.end(), {bytes, limbs});
      layout.dynamic_bytes = limbs + limb_bytes(bytes, array.type, 0);
    }
    return layout;
  }

  // See rewrite/sass/limbs.h.
  static SharedLayout of_patch(DType type, std::size_t static_bytes, std::size_t dynamic_bytes) {
    const std::size_t bytes = round_up(static_bytes, kVectorBytes) + round_up(dynamic_bytes, kVectorBytes);
    return {{bytes, bytes}, bytes - static_bytes + limb_bytes(bytes, type, 1)};
  }

  std::vector<Word> words;  // for Extra
  std::size_t dynamic_bytes;

 private:
  static std::size_t limb_bytes(std::size_t bytes, DType type, int more_limbs) {
    return bytes / size_of(type) * (limbs_of(static_cast<PageKind>(type)) + more_limbs) * sizeof(int);
  }
};

}  // namespace detshim::rewriter
