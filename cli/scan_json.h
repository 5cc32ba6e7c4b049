// What `detshim scan --json` prints. It can be read back in place of the files, and judged by newer
// signatures.
#pragma once

#include "cli/survey.h"

namespace detshim::cli {

void print_scan_json(const Survey& found, std::optional<int> architecture);

bool is_saved_scan(std::string_view text);

// Without their matches. Throws ScanError.
std::vector<KernelInFile> read_saved_scan(std::string_view text);

}  // namespace detshim::cli
