// Finds order-dependent atomics in PTX.
#pragma once

#include "gpu_code/call_graph.h"
#include "gpu_code/ptx_code.h"

namespace detshim {

// Whether the first thing after any comments is a .version directive.
bool is_ptx(Bytes text);

// Adds what `code` does by itself, and what it calls, to `function`.
void scan_function(const ptx::Code& code, Function& function);

void scan_ptx(Bytes text, const KernelVisitor& visit);

}  // namespace detshim
