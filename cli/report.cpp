// detshim report
#include "formats/report.h"
#include "base/formatted.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/counted.h"
#include "cli/commands.h"

namespace detshim::cli {
namespace {

using Reports = std::vector<std::pair<std::string, Report>>;
using Lines = std::vector<std::string>;

Report read(const std::string& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw std::runtime_error(error.message());
  if (size > 256 << 20) throw std::runtime_error("it is over the limit of 256 MiB");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(std::strerror(errno));
  return report_from_json(std::string(std::istreambuf_iterator<char>(file), {}));
}

std::string name_files(const std::vector<std::string>& files) {
  return files.size() == 1 ? files[0] : formatted("{} and {} more", files[0], files.size() - 1);
}

std::string rank_of(const Report& report) { return report.rank.empty() ? "0" : report.rank; }

// A stored report may not name its program.
bool are_of_one_program(const Report& a, const Report& b) {
  return a.program == b.program || a.program.empty() || b.program.empty();
}

// Other ranks and programs may do different work.
bool did_the_same_work(const Report& a, const Report& b) {
  return a.has_finished() && b.has_finished() && rank_of(a) == rank_of(b) && are_of_one_program(a, b);
}

// Whether it says something that `report` lacks `key`. A library is noted only once a kernel has come from
// it, a launcher may start only a part of a job, and each program sets variables of its own.
bool absence_counts(const std::string& key, const Report& report, const Reports& reports) {
  const bool follows_work = key.starts_with("library ") || key.starts_with("package ") || key == "ranks";
  if (!follows_work && !key.starts_with("variable ")) return true;
  return std::ranges::any_of(reports, [&](const auto& other) {
    return other.second.setup.contains(key) &&
           (follows_work ? did_the_same_work : are_of_one_program)(report, other.second);
  });
}

void compare_setups(const Reports& reports, Lines& differences) {
  std::set<std::string> keys;
  for (const auto& [file, report] : reports) {
    for (const auto& [key, value] : report.setup) keys.insert(key);
  }
  for (const std::string& key : keys) {
    std::map<std::string, std::vector<std::string>> files_by_value;
    for (const auto& [file, report] : reports) {
      if (const auto found = report.setup.find(key); found != report.setup.end()) {
        files_by_value[found->second].push_back(file);
      } else if (absence_counts(key, report, reports)) {
        files_by_value["absent"].push_back(file);
      }
    }
    if (files_by_value.size() == 1) continue;
    differences.push_back(formatted("not comparable: {} differs", key));
    for (const auto& [value, files] : files_by_value)
      differences.push_back(formatted("  {}: {}", name_files(files), value));
  }
}

std::set<std::string> symbols_in(const Report& report) {
  std::set<std::string> symbols;
  for (const auto& [entry, count] : report.counts) symbols.insert(entry.symbol);
  symbols.erase("");
  return symbols;
}

void compare_kernels(const Reports& reports, Lines& differences) {
  for (const auto& item : reports) {
    const auto first = std::ranges::find_if(
        reports, [&item](const auto& other) { return did_the_same_work(item.second, other.second); });
    if (first == reports.end()) continue;
    std::vector<std::string> odd;
    std::ranges::set_symmetric_difference(symbols_in(first->second), symbols_in(item.second),
                                          std::back_inserter(odd));
    if (odd.empty()) continue;
    differences.push_back(formatted("not comparable: {} kernels ran in only one of {} and {}, such as {}",
                                    odd.size(), first->first, item.first, family_of(odd[0])));
  }
}

// Adds a remark if a number below `count` is not in `present`.
void name_missing(const std::string& what, const std::set<std::string>& present, unsigned count,
                  Lines& remarks) {
  std::vector<unsigned> missing;
  for (unsigned number = 0; number < count; ++number) {
    if (!present.contains(std::to_string(number))) missing.push_back(number);
  }
  if (!missing.empty())
    remarks.push_back(formatted("{} without a report: {}", what, fmt::join(missing, ", ")));
}

struct Launch {
  std::set<std::string> present;
  unsigned ranks = 0;

  void add(const Report& report) {
    present.insert(rank_of(report));
    const auto told = report.setup.find("ranks");
    if (told == report.setup.end()) return;
    unsigned count = 0;
    std::from_chars(told->second.data(), told->second.data() + told->second.size(), count);
    ranks = std::clamp(count, ranks, kMostRanks);
  }
};

// A process that the launcher did not give the library writes nothing.
void find_missing(const Reports& reports, unsigned ranks, unsigned tasks, Lines& remarks) {
  Launch job{{}, ranks};
  std::map<std::string, Launch> by_task;
  for (const auto& [file, report] : reports) {
    job.add(report);
    by_task[report.task].add(report);
  }
  name_missing("ranks", job.present, job.ranks, remarks);
  if (tasks == 0) return;
  std::set<std::string> present;
  std::size_t ranks_of_all_tasks = 0;
  for (const auto& [task, launch] : by_task) {
    present.insert(task);
    ranks_of_all_tasks += launch.present.size();
  }
  name_missing("tasks", present, tasks, remarks);
  // If a rank is in two tasks, each task has counted from 0, as a standalone torchrun does.
  if (ranks_of_all_tasks == job.present.size()) return;
  for (const auto& [task, launch] : by_task)
    name_missing(formatted("ranks of task {}", task), launch.present, launch.ranks, remarks);
}

std::string why_unfinished(const Report& report) {
  if (report.state == Report::State::stopped)
    return "was stopped by detshim, which printed the reason on its stderr";
  if (report.state == Report::State::running)
    return "is from a process that is still running or did not exit normally; its counts may be low";
  return formatted("is from a process that failed with status {}", report.exit_status);
}

}  // namespace

int report(const Paths& files, unsigned ranks, unsigned tasks) {
  Reports reports;
  for (const std::string& file : files) {
    try {
      reports.emplace_back(file, read(file));
    } catch (const std::runtime_error& error) {
      print_error(formatted("{}: {}", file, error.what()));
    }
  }
  if (reports.empty()) return kBadInput;
  Counts merged;
  Lines unchecked;
  Lines unfinished;
  for (const auto& [file, report] : reports) {
    for (const auto& [entry, count] : report.counts) merged[entry] += count;
    if (kernels_seen(report.counts) == 0)
      unchecked.push_back(file + " saw no kernel launch, so nothing was checked there");
    if (!report.has_finished()) unfinished.push_back(file + " " + why_unfinished(report));
  }
  if (ranks > 0 || tasks > 0) find_missing(reports, ranks, tasks, unchecked);
  Lines differences;
  compare_setups(reports, differences);
  compare_kernels(reports, differences);

  const bool has_read_all = reports.size() == files.size();
  const std::string_view doubt = !has_read_all || !unchecked.empty() ? "not every process was checked"
                                 : !unfinished.empty()               ? "not every process finished"
                                 : !differences.empty()              ? "the reports are not comparable"
                                                                     : "";
  say(counted(reports.size(), "process", "es"));
  Lines summary = Summary(merged).lines();
  if (!doubt.empty() && !has_something_left(merged) && kernels_seen(merged) > 0) summary.back() = doubt;
  for (const Lines* lines : {&summary, &unchecked, &unfinished, &differences}) {
    for (const std::string& line : *lines) say(line);
  }
  if (!has_read_all) return kBadInput;
  return doubt.empty() && !has_something_left(merged) ? 0 : kFoundSomething;
}

}  // namespace detshim::cli
