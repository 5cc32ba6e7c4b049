// The lock file's part in a tuner's choice: replaying a winner, or recording one under `detshim tune`.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/lock_file.h"
#include "formats/settings.h"

namespace detshim {

inline bool is_recording() { return settings().inspection.kind == Inspection::Kind::tune; }
inline bool has_lock() { return !settings().lock_path.empty(); }

// For the current GPU. `facts` is all that the winner depends on.
LockedChoice choice_of(std::string_view tuner, std::string_view name, std::string_view facts);

// The locked winner, if `fits` accepts it. Counts how the choice is made, under the remedy's `id`. With
// nothing, the caller times its candidates if is_recording(), and otherwise goes by its rule.
std::optional<std::string> replay(std::string_view id, const LockedChoice& choice,
                                  const std::function<bool(const std::string&)>& fits);

// It replaces any earlier winner of this run, and is replayed from now on.
void record(const LockedChoice& choice, std::string_view winner);

}  // namespace detshim
