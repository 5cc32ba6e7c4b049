// This process's place in a multi-process job, and the report paths that depend on it.
#pragma once

#include <string>
#include <string_view>

namespace detshim {

// This process's rank, or nothing.
std::string rank_in_job();
// How many ranks the launcher that gave that rank started, or nothing.
std::string ranks_in_job();

// Fills in a report path's tokens. Throws std::invalid_argument for one that is unknown.
std::string expand_report_path(std::string_view pattern);

}  // namespace detshim
