// How to know NVIDIA's closed libraries, whose licence forbids changing their code.
#pragma once

#include "gpu_code/bytes.h"

namespace detshim {

// By the name of its file, without the folder.
bool is_nvidias_library(std::string_view file);

bool names_nvidias_library(std::string_view symbol);

// Whether these constants are those of such a library's host code.
bool has_nvidias_mark(Bytes constants);

}  // namespace detshim
