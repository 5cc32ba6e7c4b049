#include "rewrite/sass/generation.h"

#include "base/declined.h"
#include "base/formatted.h"

namespace detshim::sass {

const Generation& generation_of(int architecture) {
  const auto* found = std::ranges::find(kGenerations, architecture, &Generation::architecture);
  if (found == kGenerations.end())
    throw Declined(formatted("machine code for sm_{} cannot be patched", architecture));
  return *found;
}

}  // namespace detshim::sass
