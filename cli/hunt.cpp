// detshim hunt.
#include "cli/hunt.h"

#include <fmt/ranges.h>

#include "base/formatted.h"
#include "base/names.h"

namespace detshim::cli {
namespace {

std::string describe(const Difference& difference) {
  if (difference.values == 0) return "it varied once, and not again while that was measured";
  return formatted("{}{} differ, by up to {:.2g} among values up to {:.2g} (read as {})",
                   difference.is_partial ? "at least " : "", difference.values, difference.largest,
                   difference.largest_value, difference.type);
}

std::string draft_of(const Find& find) {
  return draft_entry(find.symbol, find.parameter_sizes, "it varied in detshim hunt");
}

void print_find(const Find& find) {
  constexpr std::size_t kLongestName = 300;
  std::string name = demangle(find.symbol);
  if (name.size() > kLongestName) name = name.substr(0, kLongestName) + "...";
  say(formatted("{} varies, at launch {}", family_of(find.symbol), find.launch));
  for (const auto& [label, text] :
       {std::pair("kernel", name),
        {"library", find.library},
        {"op", find.op},
        {"line", find.python_line},
        {"values", describe(find.difference)},
        {"remedy", find.remedy.empty() ? "detshim has none" : "detshim run " + find.remedy}}) {
    if (!text.empty()) say(formatted("  {:<8} {}", label, text));
  }
  say("  draft signature:");
  for (const std::string& line : split(draft_of(find), "\n")) say("    " + line);
  say("");
}

}  // namespace

Trace run_hunt(const InspectionOptions& options, std::uint64_t most_launches) {
  return run_traced(options.command, {Inspection::Kind::hunt, most_launches, options.first_launches},
                    "hunting");
}

void print_finds(const Trace& trace) {
  for (const Find& find : trace.finds) print_find(find);
  for (const auto& [why, symbols] : trace.skipped) {
    std::set<std::string> families;
    for (const std::string& symbol : symbols) families.insert(family_of(symbol));
    say(formatted("Not replayed, because {}: {}", why, fmt::join(families, ", ")));
  }
}

void add_finds(Json& to, const Trace& trace) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  to["finds"] = to["skipped"] = Json::array();
  for (const Find& find : trace.finds) {
    to["finds"].push_back({{"family", family_of(find.symbol)},
                           {"kernel", demangle(find.symbol)},
                           {"symbol", find.symbol},
                           {"library", find.library},
                           {"launch", find.launch},
                           {"op", or_null(find.op)},
                           {"python_line", or_null(find.python_line)},
                           {"values", find.difference.values},
                           {"values_are_partial", find.difference.is_partial},
                           {"read_as", find.difference.type},
                           {"largest_difference", find.difference.largest},
                           {"largest_value", find.difference.largest_value},
                           {"remedy", or_null(find.remedy)},
                           {"draft", draft_of(find)}});
  }
  for (const auto& [why, symbols] : trace.skipped) {
    for (const std::string& symbol : symbols)
      to["skipped"].push_back({{"family", family_of(symbol)}, {"symbol", symbol}, {"reason", why}});
  }
}

void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', true, Json::error_handler_t::replace));
}

int hunt(const InspectionOptions& options) {
  Trace trace = run_hunt(options, options.most_launches);
  if (trace.failure.empty() && trace.replays == 0) trace.failure = "no launch could be replayed";
  if (options.as_json) {
    Json json{{"detshim_hunt", kInspectionFormat},
              {"error", trace.failure.empty() ? Json() : Json(trace.failure)},
              {"launches", trace.launches},
              {"replayed", trace.replays},
              {"stopped_at_limit", trace.reached_limit}};
    add_finds(json, trace);
    print_json(json);
  } else {
    print_finds(trace);
    const std::size_t count = trace.finds.size();
    if (trace.replays > 0)
      say(formatted("{} {}. Replayed: {} of {}{}.", count == 0 ? "No" : std::to_string(count),
                    count > 1 ? "kernels varied" : "kernel varied", trace.replays,
                    trace.reached_limit ? "the first " : "", launches(trace.launches)));
  }
  if (trace.failure.empty()) return trace.finds.empty() ? 0 : kFoundSomething;
  print_error(trace.failure);
  return kJobToldNothing;
}

}  // namespace detshim::cli
