#include "formats/setup.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/formatted.h"
#include "base/hash.h"
#include "formats/library_variables.h"

namespace detshim {
namespace {

// Under a star, these words mark what only says where things are or what to print, and may differ by rank.
constexpr auto kIncidentalWords = std::to_array<std::string_view>(
    {"CACHE", "DEBUG",   "DIR",  "DUMP",    "FILE",   "FILENAME", "HOME",     "INCLUDE",
     "LIB",   "LIBRARY", "LOG",  "LOGDEST", "LOGERR", "LOGINFO",  "LOGLEVEL", "LOGWARN",
     "PATH",  "REDIS",   "ROOT", "THREADS", "TRACE",  "VERBOSE",  "VERSION"});

// Null if the variable changes no bits.
const LibraryVariable* row_for(const std::string& name) {
  const auto is_incidental = [](const std::string& word) {
    return std::ranges::count(kIncidentalWords, word) > 0;
  };
  const LibraryVariable* found = nullptr;
  for (const LibraryVariable& row : kLibraryVariables) {
    const std::string_view pattern = row.name;
    if (pattern == name) return &row;
    if (pattern.ends_with('*') && name.starts_with(pattern.substr(0, pattern.size() - 1)) &&
        std::ranges::none_of(split(name, "_"), is_incidental))
      found = &row;
  }
  return found;
}

std::string describe(const LibraryVariable& row, const std::string& value) {
  std::error_code no_file;
  if (!row.can_name_file || !std::filesystem::is_regular_file(value, no_file)) return value;
  std::ifstream file(value, std::ios::binary);
  const std::string content(std::istreambuf_iterator<char>(file), {});
  return formatted("a file with the hash {:016x}", Hash().add(content).value());
}

}  // namespace

Setup setup_of(const Settings& settings) {
  Setup setup;
  for (const Setting& setting : all_settings()) {
    if (!setting.changes_bits()) continue;
    if (const auto value = setting.in_setup(settings)) setup[setting.setup_key] = *value;
  }
  return setup;
}

Setup variables_that_change_bits(const char* const* environment) {
  Setup setup;
  for (const auto& [name, value] : variables_in(environment)) {
    if (const LibraryVariable* row = row_for(name)) setup["variable " + name] = describe(*row, value);
  }
  return setup;
}

}  // namespace detshim
