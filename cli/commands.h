// The subcommands. Each returns the exit status.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <vector>

#include "formats/settings.h"
#include "kernel_db/database.h"
#include "replacements/specs.h"

namespace detshim::cli {

using Paths = std::vector<std::string>;

inline constexpr int kFoundSomething = 1;
inline constexpr int kBadInput = 2;
inline constexpr int kJobToldNothing = 3;  // it failed, or used no GPU
inline constexpr int kCannotStart = 125;   // as in env(1), clear of the program's own statuses

inline void say(const std::string& line) { fmt::print("{}\n", printable(line)); }

inline void print_error(std::string_view text) {
  fmt::print(stderr, "detshim: error: {}\n", printable(text));
}

// Returns whether there were any.
inline bool print_errors(const std::vector<std::string>& errors) {
  for (const std::string& error : errors) print_error(error);
  return !errors.empty();
}

// Puts a job's settings and the preload into this process's environment. Returns whether they are good.
bool prepare_run(const Environment& options);
// Returns only if the command cannot be started.
int run(const Environment& options, const std::vector<std::string>& command);
int tune(Environment options, const std::vector<std::string>& command);
int env_for_shell(const Environment& options);
// Here `options` are an operator's defaults, and the job's own variables win.
int env_for_task_prolog(const Environment& options);

struct InspectionOptions {
  std::vector<std::string> command;
  unsigned runs = 3;
  std::uint64_t most_launches = UINT64_MAX;
  unsigned first_launches = 3;
  bool as_json = false;
  bool tries_remedies = false;  // after the job as it is
};

// Puts the settings for a job that is checked or hunted into this process's environment. Returns whether they
// are good.
bool prepare_inspection(const Environment& options);
int check(const InspectionOptions& options);
int hunt(const InspectionOptions& options);

int doctor();
int self_test();
// Returns kJobToldNothing if it got no further than the GPU's memory and the kernels as they are.
int patch_test(int gpu);
inline constexpr int kWrongSum = 4;

// With no architecture's name, it takes the local GPU's.
int scan(const Database& database, const Paths& paths, const std::string& architecture_name, bool as_json);
inline constexpr unsigned kMostRanks = 1 << 20;
// With either count, the files are one job's, and none of its Slurm tasks or ranks may lack a report.
int report(const Paths& files, unsigned ranks, unsigned tasks);

int db_list(const Database& database, bool as_json);
int db_explain(const Database& database, const std::string& symbol,
               const std::optional<std::vector<std::size_t>>& sizes);
int db_check(Paths signature_paths, const Paths& paths);
int db_draft(const Database& database, const Paths& libraries);
// An entry that reports one kernel.
std::string draft_entry(const std::string& symbol, const std::vector<std::size_t>& sizes,
                        const std::string& description);

}  // namespace detshim::cli
