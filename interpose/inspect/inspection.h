// The library's side of `detshim check` and `detshim hunt`. docs/architecture.md says how they work.
#pragma once

#include <functional>

#include "formats/settings.h"
#include "formats/trace.h"
#include "interpose/launch/dispatch.h"

namespace detshim::inspect {

inline bool is_checking() { return settings().inspection.kind == Inspection::Kind::check; }
inline bool is_hunting() { return settings().inspection.kind == Inspection::Kind::hunt; }
inline bool is_on() { return is_checking() || is_hunting(); }

// Adds to this process's trace.
void write(TraceLine line);

// Says, once for each kernel and reason, that a hunt passes it over.
void note_skip(std::string_view symbol, std::string_view why);

// `run` makes the launch, redirected or not.
CUresult on_launch(const Launch& launch, const Kernel& kernel, const std::function<CUresult()>& run);

// The same for a launch that is to be replayed. `number` counts all launches.
CUresult replay(const Launch& launch, const Kernel& kernel, std::uint64_t number,
                const std::function<CUresult()>& run);

// Words that point at mapped memory count as 0, since addresses move from run to run.
std::uint64_t hash_without_addresses(const void* data, std::size_t bytes);

}  // namespace detshim::inspect
