// What a scan of files finds.
#pragma once

#include <string>
#include <vector>

#include "gpu_code/finding.h"
#include "kernel_db/database.h"

namespace detshim::cli {

struct KernelInFile {
  std::string file;
  std::string symbol;
  std::vector<std::size_t> parameter_sizes;
  Verdict verdict;  // the worst of its builds
  std::string reason;
  std::uint64_t code_hash;
  Match match{};
  bool is_rewritable = false;
  bool is_of_other_release = false;  // than those that its signature lists

  // "redirect", "rewrite", "allowed" (by a signature), "not needed" or "none".
  [[nodiscard]] std::string_view remedy() const {
    if (match.remedy == Remedy::redirect) return "redirect";
    if (match.remedy == Remedy::report) return "none";
    if (verdict == Verdict::clean) return "not needed";
    if (match.signature && match.remedy == Remedy::pass) return "allowed";
    return is_rewritable ? "rewrite" : "none";
  }
  [[nodiscard]] bool lacks_remedy() const { return remedy() == "none"; }
};

struct Survey {
  std::vector<KernelInFile> kernels;
  std::vector<std::string> errors;  // each has been printed
};

}  // namespace detshim::cli
