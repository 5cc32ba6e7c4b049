// Where each kernel's code came from, and what a scan of it finds.
#pragma once

#include <cuda.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu_code/finding.h"
#include "interpose/launch/kernel.h"

namespace detshim {

// `handle` is a module or a library that the driver has just loaded.
void note_image(const void* handle, const void* image);
void note_image_file(const void* handle, const char* path);

// `part` is a module, kernel or function that was taken from `whole`.
void note_part(const void* part, const void* whole);

void forget_image(const void* handle);

// A library is gone, and perhaps its modules with it.
void forget_libraries();

// Whether the driver has given this handle out before, for code that it was not seen to unload.
bool is_noted(const void* handle);

struct Examination {
  std::string library;         // that holds the kernel's code, or else that launched it
  std::string library_path{};  // empty for the program itself
  std::optional<Finding> finding{};
  std::string failure{};                                // why there is no finding
  std::function<std::vector<std::string>()> ptx{};      // set with the finding; throws ScanError
  std::function<std::string()> cubin{};                 // likewise; empty if it is not at hand
  std::function<std::vector<std::string>()> flagged{};  // likewise: its image's kernels that are not clean
  std::function<Examination(const std::string&)> beside{};  // likewise: another kernel of its image
  bool is_from_library = true;
  std::vector<std::string> variables{};  // of its image, only in a hunt
};

// Call it under the kernel's launch: the stack shows where to look for code that no hook saw loaded.
Examination examine(CUfunction handle, bool is_function, const std::string& symbol, int architecture,
                    bool wants_scan);

// Where a kernel's verdict is kept for as long as its image is loaded. Null if its image is not known.
std::shared_ptr<std::atomic<const Kernel*>> kept_verdict(CUfunction handle, bool is_function,
                                                         const std::string& symbol, int architecture);

}  // namespace detshim
