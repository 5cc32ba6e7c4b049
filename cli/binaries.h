// Finds and scans the GPU code in files and folders.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/survey.h"

namespace detshim::cli {

// A bad file does not stop the others. Files in a folder that hold no GPU code are passed over. With an
// `architecture`, only the code counts that such a GPU would run. Without, all does, and a kernel is
// rewritable if it is so on the newest GPU that it is built for. `patches` counts the patcher in, and needs
// an architecture.
Survey survey(const Database& database, const std::vector<std::string>& paths,
              std::optional<int> architecture = {}, bool patches = false);

}  // namespace detshim::cli
