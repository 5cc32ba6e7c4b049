// What one process ran and what became of it. docs/reports.md describes the JSON.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace detshim {

inline constexpr int kReportFormat = 1;

// In the order in which summaries list them. From `disabled` on, runs can differ.
enum class Outcome : std::uint8_t {
  clean,
  vouched,
  redirected,
  rewritten,
  steered,
  verified,
  slowed,
  disabled,
  fixable,
  unexamined,
  suspect,
  not_fixed,
  mismatch
};

struct OutcomeNames {
  std::string_view key;  // in JSON
  std::string_view label;
};

inline constexpr std::array<OutcomeNames, 13> kOutcomes{{{"clean", "clean"},
                                                         {"vouched", "vouched"},
                                                         {"redirected", "redirected"},
                                                         {"rewritten", "rewritten"},
                                                         {"steered", "steered"},
                                                         {"verified", "verified"},
                                                         {"slowed", "slowed"},
                                                         {"disabled", "disabled"},
                                                         {"fixable", "FIXABLE"},
                                                         {"unexamined", "UNEXAMINED"},
                                                         {"suspect", "SUSPECT"},
                                                         {"not_fixed", "NOT FIXED"},
                                                         {"mismatch", "MISMATCH"}}};

inline const OutcomeNames& names_of(Outcome outcome) { return kOutcomes[static_cast<std::size_t>(outcome)]; }
inline bool is_left(Outcome outcome) { return outcome >= Outcome::disabled; }

struct Entry {
  Outcome outcome = Outcome::clean;
  std::string subject{};  // the id of a signature or a steering, or else the kernel's short name
  std::string detail{};
  std::string symbol{};  // empty for what is not a kernel
  std::string library{};
  bool is_graph_node = false;

  auto operator<=>(const Entry&) const = default;
  [[nodiscard]] std::string describe() const { return detail.empty() ? subject : subject + ": " + detail; }
};

// The subject of an event that counts how often the program read the GPU's clock.
inline constexpr std::string_view kTimings = "timings";

using Counts = std::map<Entry, std::uint64_t>;

struct Report {
  enum class State : std::uint8_t { running, exited, stopped };

  State state = State::running;
  std::string host{};
  int pid = 0;
  std::string rank{};
  // What has to be the same for two runs to give the same bits: versions, hardware and settings.
  std::map<std::string, std::string> setup{};
  Counts counts{};
  int exit_status = 0;
  std::string program{};  // a file's name: the script of a Python, or else the executable
  std::string task{};     // Slurm's number for it, which the ranks of one torchrun share

  // One that was cut short may have failed where nothing had looked yet.
  [[nodiscard]] bool has_finished() const { return state == State::exited && exit_status == 0; }
};

std::string to_json(const Report& report);

// Throws std::runtime_error with the cause.
Report report_from_json(std::string_view text);

// Kernels that share an outcome and its cause share a row.
struct Summary {
  struct Row {
    Outcome outcome;
    std::uint64_t count;
    std::string text;
  };

  // `command` starts the job in a shell.
  explicit Summary(const Counts& counts, std::string_view command = "COMMAND");

  [[nodiscard]] std::vector<std::string> lines() const;
  // For the Python package alone.
  [[nodiscard]] std::string json() const;

  std::string seen;
  std::vector<Row> rows;
  std::string verdict;  // empty if nothing was seen or found
  bool passes;
};

// Launches and hand-made graph nodes.
std::uint64_t kernels_seen(const Counts& counts);

bool has_something_left(const Counts& counts);

}  // namespace detshim
