// Parameters of the sparse cross-entropy kernel.
#pragma once

#include <cstdint>

#include "replacements/primitives/keys.h"

namespace detshim {

struct SparseLossParams {
  int rows;
  Keys labels;  // their range is the number of classes
  bool overwrite;
  const void* logits;
  const void* sum_exp;
  void* out;
};

}  // namespace detshim
