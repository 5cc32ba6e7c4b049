// The file that DETSHIM_REPORT names, and the facts about this process that go into it.
#pragma once

#include <string>

#include "formats/report.h"

namespace detshim {

// These do nothing unless there is to be a report. They show in its next rewrite.
void note_setup(const std::string& key, const std::string& value);
void note_library(const std::string& path);

// Replaces the file atomically. A failure is printed once, and the job goes on.
void write_report(Report::State state, Counts (*counts)());

}  // namespace detshim
