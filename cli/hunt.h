// What `detshim check` shares with `detshim hunt`.
#pragma once

#include <nlohmann/json.hpp>

#include "base/counted.h"
#include "cli/traced_run.h"

namespace detshim::cli {

using Json = nlohmann::ordered_json;

inline constexpr int kInspectionFormat = 1;

inline std::string launches(std::uint64_t count) { return counted(count, "launch", "es"); }

Trace run_hunt(const InspectionOptions& options, std::uint64_t most_launches);

void print_finds(const Trace& trace);
// Adds the finds and what was skipped.
void add_finds(Json& to, const Trace& trace);
void print_json(const Json& json);

}  // namespace detshim::cli
