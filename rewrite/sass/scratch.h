// The registers and predicates that a patch works in.
//
// A lane that has nothing to do comes along with its predicate off, and every branch follows a vote. So a
// patch never splits a warp, and the kernel's shuffles and barriers find the lanes that they would have.
#pragma once

#include "rewrite/sass/assembler.h"

namespace detshim::sass {

// The registers of a detour, from a multiple of four on.
struct Scratch {
  static constexpr int kCount = 14;

  int first;
  // Pairs
  Register held{first};
  Register tag{first + 2};
  Register value{first + 4};
  Register spare{first + 6};
  Register address{first + 8};
  // Single ones
  Register slot{first + 10};
  Register tries{first + 11};
  Register link{first + 12};
  Register saved{first + 13};
};

// The predicates that a patch borrows. The compiler takes these last.
inline constexpr Predicate kWanted{3};  // the lanes for which a routine is called
inline constexpr Predicate kFound{4};
inline constexpr Predicate kOther{5};
inline constexpr Predicate kKept{6};  // by all routines
inline constexpr std::uint32_t kBorrowed = 0x78;

// Changes kFound.
template <class Steps>
void if_any(Assembler& out, Predicate lanes, const Steps& steps) {
  out.any_lane(kFound, lanes);
  const int skip = out.when(!kFound).branch();
  steps();
  out.aim(skip, out.here());
}

}  // namespace detshim::sass
