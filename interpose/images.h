// Where each kernel's code came from, and what a scan of it finds.
#pragma once

#include <cuda.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernel_db/scan/finding.h"

namespace detshim {

// `handle` is a module or a library that the driver has just loaded.
void note_image(const void* handle, const void* image);
void note_image_file(const void* handle, const char* path);

// `part` is a module, kernel or function that was taken from `whole`.
void note_part(const void* part, const void* whole);

void forget_image(const void* handle);

struct Examination {
  std::string library;  // that holds the kernel's code, or else that launched it
  std::optional<Finding> finding{};
  std::string failure{};                            // why there is no finding
  std::function<std::vector<std::string>()> ptx{};  // set with the finding; throws ScanError
  bool is_from_library = true;
  std::vector<std::string> variables{};  // of its image, only in a hunt
};

// Call it under the kernel's launch: the stack shows where to look for code that no hook saw loaded.
Examination examine(CUfunction handle, bool is_function, const std::string& symbol, bool wants_scan);

}  // namespace detshim
