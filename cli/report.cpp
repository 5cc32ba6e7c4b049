// detshim report
#include "common/report.h"

#include <fmt/ranges.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "cli/commands.h"
#include "common/counted.h"

namespace detshim::cli {
namespace {

using Reports = std::vector<std::pair<std::string, Report>>;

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
  return files.size() == 1 ? files[0] : fmt::format("{} and {} more", files[0], files.size() - 1);
}

void compare_setups(const Reports& reports) {
  std::set<std::string> keys;
  for (const auto& [file, report] : reports) {
    for (const auto& [key, value] : report.setup) keys.insert(key);
  }
  for (const std::string& key : keys) {
    std::map<std::string, std::vector<std::string>> files_by_value;
    for (const auto& [file, report] : reports) {
      const auto found = report.setup.find(key);
      files_by_value[found == report.setup.end() ? "absent" : found->second].push_back(file);
    }
    if (files_by_value.size() == 1) continue;
    say(fmt::format("not comparable: {} differs", key));
    for (const auto& [value, files] : files_by_value) say(fmt::format("  {}: {}", name_files(files), value));
  }
}

std::set<std::string> symbols_in(const Report& report) {
  std::set<std::string> symbols;
  for (const auto& [entry, count] : report.counts) symbols.insert(entry.symbol);
  symbols.erase("");
  return symbols;
}

// Ranks may do different work, but two runs of one rank should launch the same kernels.
void compare_kernels(const Reports& reports) {
  std::map<std::string, const Reports::value_type*> first_of_rank;
  for (const auto& item : reports) {
    if (item.second.state != Report::State::exited) continue;
    const auto& [first_file, first] = *first_of_rank.try_emplace(item.second.rank, &item).first->second;
    std::vector<std::string> odd;
    std::ranges::set_symmetric_difference(symbols_in(first), symbols_in(item.second),
                                          std::back_inserter(odd));
    if (odd.empty()) continue;
    say(fmt::format("not comparable: {} kernels ran in only one of {} and {}, such as {}", odd.size(),
                    first_file, item.first, family_of(odd[0])));
  }
}

// A rank that the launcher did not give the library writes nothing.
std::vector<unsigned> missing_ranks(const Reports& reports, unsigned ranks) {
  std::set<std::string> present;
  for (const auto& [file, report] : reports) present.insert(report.rank.empty() ? "0" : report.rank);
  std::vector<unsigned> missing;
  for (unsigned rank = 0; rank < ranks; ++rank) {
    if (!present.contains(std::to_string(rank))) missing.push_back(rank);
  }
  return missing;
}

}  // namespace

int report(const Paths& files, unsigned ranks) {
  Reports reports;
  for (const std::string& file : files) {
    try {
      reports.emplace_back(file, read(file));
    } catch (const std::runtime_error& error) {
      print_error(fmt::format("{}: {}", file, error.what()));
    }
  }
  Counts merged;
  std::vector<std::string> remarks;
  bool checked_all = reports.size() == files.size();
  for (const auto& [file, report] : reports) {
    for (const auto& [entry, count] : report.counts) merged[entry] += count;
    if (kernels_seen(report.counts) == 0) {
      remarks.push_back(file + " saw no kernel launch, so nothing was checked there");
      checked_all = false;
    }
    if (report.state == Report::State::stopped) remarks.push_back(file + " was stopped by strict mode");
    if (report.state == Report::State::running) {
      remarks.push_back(
          file + " is from a process that is still running or did not exit normally; its counts may be low");
    }
  }
  if (const auto missing = missing_ranks(reports, ranks); !missing.empty()) {
    remarks.push_back(fmt::format("ranks without a report: {}", fmt::join(missing, ", ")));
    checked_all = false;
  }
  if (reports.empty()) return kBadInput;
  say(counted(reports.size(), "process", "es"));
  std::vector<std::string> lines = summarise(merged);
  if (!checked_all && !has_something_left(merged) && lines.size() > 1)
    lines.back() = "not every process was checked";
  for (const std::string& line : lines) say(line);
  for (const std::string& remark : remarks) say(remark);
  compare_setups(reports);
  compare_kernels(reports);
  if (reports.size() < files.size()) return kBadInput;
  return checked_all && !has_something_left(merged) ? 0 : kFoundSomething;
}

}  // namespace detshim::cli
