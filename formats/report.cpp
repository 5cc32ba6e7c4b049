#include "formats/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/counted.h"
#include "base/formatted.h"
#include "base/names.h"

namespace detshim {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 3> kStates{"running", "exited", "stopped"};

template <class Enum, class Names, class Key = std::identity>
Enum named(const Json& value, const Names& names, Key key = {}) {
  const auto found = std::ranges::find(names, value.get<std::string>(), key);
  if (found == names.end()) throw std::runtime_error("it has the unknown value " + value.dump());
  return static_cast<Enum>(found - names.begin());
}

template <class Test>
std::uint64_t total_of(const Counts& counts, const Test& test) {
  std::uint64_t total = 0;
  for (const auto& [entry, count] : counts) total += test(entry) ? count : 0;
  return total;
}

std::uint64_t launches_in(const Counts& counts) {
  return total_of(counts, [](const Entry& entry) { return !entry.symbol.empty() && !entry.is_graph_node; });
}

Report read(const Json& json) {
  if (!json.is_object() || !json.contains("detshim_report"))
    throw std::runtime_error("it is not a detshim report");
  if (json["detshim_report"] != kReportFormat) {
    throw std::runtime_error(formatted("it has format {}, and this detshim reads format {}",
                                       json["detshim_report"].dump(), kReportFormat));
  }
  Report report{named<Report::State>(json.at("state"), kStates), json.at("host"), json.at("pid"),
                json.at("rank"), json.at("setup")};
  report.exit_status = json.value("exit_status", 0);
  report.program = json.value("program", "");
  report.task = json.value("task", "");
  for (const char* list : {"kernels", "events"}) {
    for (const Json& item : json.at(list).get_ref<const Json::array_t&>()) {
      const Entry entry{named<Outcome>(item.at("remedy"), kOutcomes, &OutcomeNames::key),
                        item.at("subject"),
                        item.at("detail"),
                        item.value("symbol", ""),
                        item.value("library", ""),
                        item.value("graph_node", false)};
      report.counts[entry] += item.at("count").get<std::uint64_t>();
    }
  }
  return report;
}

}  // namespace

std::string to_json(const Report& report) {
  Json json{{"detshim_report", kReportFormat},
            {"state", kStates[static_cast<std::size_t>(report.state)]},
            {"exit_status", report.exit_status},
            {"deterministic",
             report.has_finished() && kernels_seen(report.counts) > 0 && !has_something_left(report.counts)},
            {"host", report.host},
            {"pid", report.pid},
            {"rank", report.rank},
            {"task", report.task},
            {"program", report.program},
            {"setup", report.setup},
            {"launches", launches_in(report.counts)},
            {"events", Json::array()},
            {"kernels", Json::array()}};
  for (const auto& [entry, count] : report.counts) {
    Json item{{"remedy", names_of(entry.outcome).key},
              {"count", count},
              {"subject", entry.subject},
              {"detail", entry.detail}};
    if (!entry.symbol.empty()) {
      item.update({{"symbol", printable(entry.symbol)},
                   {"library", entry.library},
                   {"graph_node", entry.is_graph_node}});
    }
    json[entry.symbol.empty() ? "events" : "kernels"].push_back(std::move(item));
  }
  return json.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
}

Report report_from_json(std::string_view text) {
  try {
    // Copying and printing a value recurse.
    const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
      if (depth > 16) throw std::runtime_error("it is not a detshim report: it is nested too deeply");
      return true;
    };
    return read(Json::parse(text, limit_depth));
  } catch (const Json::exception& error) {
    throw std::runtime_error(formatted("it is not a valid report: {}", error.what()));
  }
}

Summary::Summary(const Counts& counts, std::string_view command) {
  const std::uint64_t launches = launches_in(counts);
  const std::uint64_t nodes = kernels_seen(counts) - launches;
  seen = launches + nodes == 0 ? "no kernel launch was seen, so nothing was checked"
                               : counted(launches, "launch", "es") + " seen";
  if (nodes > 0) seen += formatted(", and {} set by hand", counted(nodes, "graph node"));
  Counts grouped;
  const auto is_timing = [](const Entry& entry) { return entry.symbol.empty() && entry.subject == kTimings; };
  for (const auto& [entry, count] : counts) {
    if (is_timing(entry)) continue;
    Entry line{entry.outcome, entry.subject, entry.detail};
    if (entry.outcome == Outcome::clean) line = {Outcome::clean, "no order-dependent atomics"};
    if (is_left(entry.outcome)) line.library = entry.library;
    grouped[line] += count;
  }
  for (const auto& [entry, count] : grouped) {
    const std::string place = entry.library.empty() ? "" : formatted(" [{}]", entry.library);
    rows.push_back({entry.outcome, count, printable(entry.describe() + place)});
  }
  passes = launches + nodes > 0 && !has_something_left(counts);
  if (passes) {
    const std::uint64_t timings = total_of(counts, is_timing);
    verdict = formatted(
        "every kernel was deterministic, as far as can be seen. Not seen: races between plain stores or "
        "streams{}. To settle that: detshim check --mode fix -- {}",
        timings > 0 ? formatted(", and what the program did with {}", counted(timings, "GPU timing")) : "",
        command);
  } else if (has_something_left(counts)) {
    verdict = "runs can differ";
  }
}

std::vector<std::string> Summary::lines() const {
  std::vector<std::string> all{seen};
  for (const Row& row : rows)
    all.push_back(formatted("  {:<10} {:>7}  {}", names_of(row.outcome).label, row.count, row.text));
  if (!verdict.empty()) all.push_back(verdict);
  return all;
}

std::string Summary::json() const {
  Json list = Json::array();
  for (const Row& row : rows)
    list.push_back({names_of(row.outcome).label, row.count, row.text, is_left(row.outcome)});
  return Json{
      {"deterministic", passes}, {"seen", seen}, {"rows", list}, {"verdict", verdict}, {"lines", lines()}}
      .dump();
}

std::uint64_t kernels_seen(const Counts& counts) {
  return total_of(counts, [](const Entry& entry) { return !entry.symbol.empty(); });
}

bool has_something_left(const Counts& counts) {
  return std::ranges::any_of(counts, [](const auto& item) { return is_left(item.first.outcome); });
}

}  // namespace detshim
