// Finds and scans the GPU code in files and folders.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "gpu_code/finding.h"
#include "kernel_db/database.h"

namespace detshim::cli {

struct KernelInFile {
  std::string file;
  std::string symbol;
  std::vector<std::size_t> parameter_sizes;
  Finding finding;  // the worst, over all the GPUs that it is built for
  Match match;
  bool is_rewritable = false;  // on the newest GPU that it is built for

  // "redirect", "rewrite", "allowed" (by a signature), "not needed" or "none".
  [[nodiscard]] std::string_view remedy() const;
  [[nodiscard]] bool lacks_remedy() const { return remedy() == "none"; }
};

struct Survey {
  std::vector<KernelInFile> kernels;
  std::vector<std::string> errors;  // each has been printed
};

// A bad file does not stop the others. Files in a folder that hold no GPU code are passed over.
Survey survey(const Database& database, const std::vector<std::string>& paths);

}  // namespace detshim::cli
