// Reads a cubin: an ELF file of GPU code.
#pragma once

#include "gpu_code/bytes.h"
#include "gpu_code/finding.h"

namespace detshim {

bool is_cubin(Bytes bytes);

// The length of the cubin at the start of `bytes`, which is how far its headers and sections reach.
std::size_t cubin_size(Bytes bytes);

// The PTX that a cubin built with line information holds: one text for each file that was linked into it.
std::vector<std::string> ptx_in_cubin(Bytes cubin);

std::vector<std::string> variables_in_cubin(Bytes cubin);

void scan_cubin(Bytes cubin, const KernelVisitor& visit);

}  // namespace detshim
