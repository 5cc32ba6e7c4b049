#pragma once

#include <stdexcept>

namespace detshim {

// A remedy does not fit this kernel or launch. Thrown before anything is enqueued, so the original can still
// run.
struct Declined : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace detshim
