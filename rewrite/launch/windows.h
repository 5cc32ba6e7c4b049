// Gives a launch's windows their ranges. rewrite/analysis/deferral.h says what they are for.
//
// Any ranges would give right values. Nothing says where an array ends, so one that is added to is taken to
// reach as far as the next that the kernel uses. A range that is too short costs the verdict, and one that is
// too long costs time.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "rewrite/accumulate/job.h"
#include "rewrite/analysis/deferral.h"

namespace detshim::rewriter {

struct Span {
  Word begin = 0;
  Word end = ~Word{0};

  [[nodiscard]] bool contains(Word address) const { return address >= begin && address < end; }
};

// What a launch says about memory.
struct Memory {
  std::span<const void* const> parameters;
  std::span<const Span> variables;  // in the order of Deferral::variables
  std::function<std::optional<Span>(Word)> allocation_at;
};

// An origin, without the PTX that it refers to.
struct Source {
  Source(const ptx::Deferral& plan, const ptx::Origin& origin);

  // Of a parameter's array, only the first byte is known, and of an unknown one nothing.
  [[nodiscard]] Span array_in(const Memory& memory) const;

  ptx::Origin::Kind kind;
  std::size_t place;  // among the parameters or the variables
  std::size_t offset;
};

class Windows {
 public:
  explicit Windows(const ptx::Deferral& plan);

  struct Ranges {
    bool need_tests;  // not if what is added to has allocations of its own
    std::vector<Range> each;
    std::size_t added_bytes = 0;  // in the adds' ranges
  };

  // Throws Declined if the launch is known to use an array that it adds to.
  [[nodiscard]] Ranges ranges_in(const Memory& memory) const;

 private:
  struct Window {
    ptx::Window::Use use;
    std::vector<Source> sources;
    ptx::Footprints footprints;
  };
  class Launch;

  std::vector<Window> windows_;
};

}  // namespace detshim::rewriter
