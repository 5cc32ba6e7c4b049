// Has the driver compile and load a rewritten kernel, so that it can be launched as its original can.
#pragma once

#include <cuda.h>

#include <array>

#include "base/code_cache.h"
#include "rewrite/launch/emitted.h"

namespace detshim::rewriter {

// What can differ between two handles of one kernel's PTX, or between two launches of one handle.
struct Traits {
  explicit Traits(CUfunction original);
  auto operator<=>(const Traits&) const = default;

  int source_architecture;  // of the PTX from which its machine code was made
  std::array<int, 3> cluster{};
};

struct Loaded {
  CUfunction function = nullptr;
  std::size_t most_shared_bytes = 0;
  unsigned warps_in_multiprocessor = 0;
};

enum class Form : std::uint8_t { plain, grouped, sliced };

// For the current context's GPU. `text` is a variant of `code`. These throw Declined and DriverError.
std::string compile(const Emitted& code, const std::string& text, Form form, CUfunction original,
                    const CodeCache& cache);
Loaded load(const Emitted& code, const std::string& name, const std::string& cubin, CUfunction original,
            std::int64_t shared_limit);

}  // namespace detshim::rewriter
