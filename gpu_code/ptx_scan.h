// Finds order-dependent atomics in PTX.
#pragma once

#include "gpu_code/bytes.h"
#include "gpu_code/finding.h"

namespace detshim {

// Whether the first thing after any comments is a .version directive.
bool is_ptx(Bytes text);

void scan_ptx(Bytes text, const KernelVisitor& visit);

}  // namespace detshim
