#include "interpose/report/summary.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "base/formatted.h"
#include "base/lasting.h"
#include "base/names.h"
#include "interpose/loader/modules.h"
#include "interpose/report/log.h"
#include "interpose/report/report_file.h"

namespace detshim {
namespace {

struct Ledger {
  std::mutex mutex;
  std::map<Entry, Tally*> tallies;
  std::set<std::string> warnings;
  std::optional<std::string> held_warnings;
  std::atomic<std::size_t> quiet_entries{0};
};

Ledger& ledger() { return immortal<Ledger>(); }

// A forked child inherits the counts, but they are its parent's to report.
constinit std::atomic<pid_t> summary_process{0};

Counts counts() {
  Counts all;
  const std::scoped_lock lock(ledger().mutex);
  for (const auto& [entry, counter] : ledger().tallies) {
    if (counter->count() > 0) all.emplace_hint(all.end(), entry, counter->count());
  }
  return all;
}

void save(Report::State state) {
  if (summary_process.load() == getpid()) write_report(state, counts);
}

// A user who disables a remedy has been told.
bool stops_strict_mode(Outcome outcome) {
  return settings().mode == Mode::strict && outcome > Outcome::disabled;
}

[[noreturn]] void stop_at(const Entry& entry) {
  if (entry.symbol.empty()) stop(entry.describe());
  for (const auto& [label, text] : {std::pair("kernel", demangle(entry.symbol)),
                                    {"symbol", entry.symbol},
                                    {"library", entry.library},
                                    {"reason", entry.describe()}}) {
    log(LogLevel::quiet, formatted("{:>8}: {}", label, text));
  }
  stop(entry.outcome == Outcome::mismatch ? "the kernel no longer does what its signature says. Correct the "
                                            "signature, or name it in DETSHIM_DISABLE"
                                          : "this kernel has no remedy, so it was not run. Avoid the op, or "
                                            "give the kernel a signature in DETSHIM_DB: "
                                            "'detshim db draft LIBRARY' writes one, and remedy = \"pass\" "
                                            "allows the kernel. DETSHIM_MODE=audit lists "
                                            "all such kernels");
}

void warn_once(const Entry& entry) {
  std::string label(names_of(entry.outcome).key);
  std::ranges::replace(label, '_', ' ');
  const std::string text = formatted("warning: {}: {}{}", label, entry.describe(),
                                     entry.library.empty() ? "" : " [" + entry.library + "]");
  const std::scoped_lock lock(ledger().mutex);
  if (!ledger().warnings.insert(text).second) return;
  auto& held = ledger().held_warnings;
  if (!held) return log(LogLevel::summary, text);
  if (settings().log >= LogLevel::summary) *held += formatted("detshim: {}\n", printable(text));
}

// Whether the process has a CUDA context, told without calling CUDA.
bool has_gpu_mappings() {
  if (!is_loaded_at_exit("/libcuda.so")) return false;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/dev/nvidia-uvm") != std::string::npos) return true;
  }
  return false;
}

// A rank's own command does not start the job, and a long one would drown the verdict.
std::string job_command() {
  constexpr std::size_t kLongest = 160;
  std::string command;
  std::ifstream words("/proc/self/cmdline");
  for (std::string word; std::getline(words, word, '\0');)
    command += (command.empty() ? "" : " ") + shell_word(word);
  const bool is_fit = rank_in_job().empty() && !command.empty() && command.size() <= kLongest &&
                      printable(command) == command;
  return is_fit ? command : "COMMAND";
}

}  // namespace

void Tally::announce() {
  const Outcome outcome = entry_->outcome;
  // Until a process uses CUDA, nothing in it can vary.
  if (stops_ && summary_process.load() != 0) stop_at(*entry_);
  if (outcome == Outcome::slowed || outcome > Outcome::fixable) warn_once(*entry_);
  // Thousands of clean kernels must not each cost a rewrite.
  if (outcome > Outcome::vouched || std::has_single_bit(++ledger().quiet_entries))
    save(Report::State::running);
}

Tally& tally(Entry entry) {
  const std::scoped_lock lock(ledger().mutex);
  auto& tallies = ledger().tallies;
  if (const auto found = tallies.find(entry); found != tallies.end()) return *found->second;
  auto* counter = make_lasting<Tally>();
  counter->stops_ = stops_strict_mode(entry.outcome);
  counter->entry_ = &tallies.emplace(std::move(entry), counter).first->first;
  return *counter;
}

Tally& tally(Outcome outcome, std::string_view subject, std::string_view detail) {
  return tally({outcome, std::string(subject), std::string(detail)});
}

bool count_if_left_alone(std::string_view id) {
  if (!settings().leaves_alone(id)) return false;
  (settings().disables(id) ? tally(Outcome::disabled, id) : tally(Outcome::fixable, id, "fix mode steers it"))
      .add();
  return true;
}

void enable_summary() {
  summary_process.store(getpid());
  for (const auto& [entry, count] : counts()) {
    if (stops_strict_mode(entry.outcome)) stop_at(entry);
  }
  save(Report::State::running);
}

Summary summary_so_far() { return Summary(counts(), job_command()); }

std::string take_warnings() {
  const std::scoped_lock lock(ledger().mutex);
  return std::exchange(ledger().held_warnings, "").value_or("");
}

void print_summary(void (*count_the_rest)()) noexcept {
  try {
    if (summary_process.load() == 0 && has_gpu_mappings() && settings().mode != Mode::off) {
      summary_process.store(getpid());
      tally(Outcome::not_fixed, "hooks",
            "this process used CUDA by a route that bypasses detshim, such as a library opened with "
            "RTLD_DEEPBIND; nothing was checked")
          .add();
    }
    if (summary_process.load() != getpid()) return;
    count_the_rest();
    save(Report::State::exited);
    for (const std::string& line : summary_so_far().lines()) log(LogLevel::summary, line);
  } catch (const std::exception& error) {
    log_failure("the summary", error.what());
  }
}

void stop(std::string_view why) {
  log(LogLevel::quiet, formatted("error: {} stops here: {}",
                                 settings().mode == Mode::strict ? "strict mode" : "the job", why));
  save(Report::State::stopped);
  // Exit handlers could wait for locks that this thread holds, or launch more kernels.
  _exit(kStrictExitStatus);
}

}  // namespace detshim
