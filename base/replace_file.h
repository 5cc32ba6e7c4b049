// Writing a file so that other processes see all of it or none.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace detshim {

// Writes a new file beside `path`, named `draft_prefix` and six more characters, and renames it to `path`.
// The umask applies to `permissions`. Throws std::system_error, and then leaves no draft.
//
// With `held`, the file is locked (flock) before it gets its name and stays open. Its descriptor takes the
// place of *held, which is closed.
void replace_file(const std::string& path, std::string_view content, std::string_view draft_prefix,
                  mode_t permissions, int* held = nullptr);

}  // namespace detshim
