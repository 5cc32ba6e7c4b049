// Runs a job once for `detshim check` or `detshim hunt`, and collects what its processes tell.
#pragma once

#include <set>
#include <stdexcept>

#include "cli/commands.h"
#include "formats/settings.h"
#include "formats/trace.h"

namespace detshim::cli {

struct Event {
  std::uint64_t time;
  std::uint64_t hash;
  std::uint64_t size;  // of a copy
  // One object for each text, so that runs compare by address. The kernel is its symbol, a space and its
  // shape.
  const std::string* kernel;
  const std::string* rank;
  TraceLine::Kind kind;
};

struct Trace {
  std::vector<Event> events;  // launches and copies, in order of time
  std::uint64_t launches = 0;
  std::uint64_t replays = 0;
  std::optional<std::uint64_t> word_sum = 0;  // of all uploads; none if one of them had none
  std::vector<Find> finds;
  std::map<std::string, std::set<std::string>> skipped;  // the symbols, for each reason
  bool reached_limit = false;
  std::string failure;  // why the run tells nothing, if it does not
};

struct Interrupted : std::runtime_error {
  explicit Interrupted(int number) : std::runtime_error("interrupted"), signal(number) {}
  int signal;
};

// The job's output goes to stderr, and its input is empty. `title` starts the progress line. Throws
// Interrupted once the job's processes and files are gone.
Trace run_traced(const std::vector<std::string>& command, Inspection inspection, const std::string& title);

}  // namespace detshim::cli
