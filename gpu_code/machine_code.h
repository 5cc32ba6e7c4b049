// Finds order-dependent atomics in machine code from sm_70 on.
#pragma once

#include "gpu_code/bytes.h"
#include "gpu_code/call_graph.h"

namespace detshim {

inline constexpr int kOldestMachineCode = 70;

void scan_machine_code(Bytes code, int architecture, Function& function);

}  // namespace detshim
