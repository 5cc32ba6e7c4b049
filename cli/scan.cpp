// detshim scan
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/binaries.h"
#include "cli/commands.h"

namespace detshim::cli {
namespace {

std::string_view verdict_of(const KernelInFile& kernel) {
  return kVerdictNames[static_cast<std::size_t>(kernel.finding.verdict)];
}

// A kernel at a time, so that memory does not double.
void print_survey_json(const Survey& found) {
  using Json = nlohmann::ordered_json;
  const auto text = [](const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); };
  fmt::print(R"({{"detshim_scan": 1, "errors": {}, "kernels": [)", text(found.errors));
  for (const KernelInFile& kernel : found.kernels) {
    const Signature* signature = kernel.match.signature;
    fmt::print("{}\n{}", &kernel == found.kernels.data() ? "" : ",",
               text({{"symbol", printable(kernel.symbol)},
                     {"verdict", verdict_of(kernel)},
                     {"remedy", kernel.remedy()},
                     {"reason", kernel.finding.reason},
                     {"signature", signature ? Json(signature->id) : Json()},
                     {"family", printable(family_of(kernel.symbol))},
                     {"parameters", kernel.parameter_sizes},
                     {"file", kernel.file}}));
  }
  fmt::print("\n]}}\n");
}

void print_survey(const Survey& found) {
  std::map<std::string, std::map<std::array<std::string, 3>, int>> files;
  std::array<int, 3> totals{};
  int without_remedy = 0;
  for (const KernelInFile& kernel : found.kernels) {
    ++totals[static_cast<std::size_t>(kernel.finding.verdict)];
    without_remedy += kernel.lacks_remedy() ? 1 : 0;
    if (kernel.remedy() == "not needed") continue;
    std::string remedy(kernel.remedy());
    if (kernel.match.signature)
      remedy +=
          fmt::format(" ({}{})", kernel.match.signature->id, kernel.match.drifted ? ", layout differs" : "");
    ++files[kernel.file][{family_of(kernel.symbol), std::string(verdict_of(kernel)), remedy}];
  }
  for (const auto& [file, rows] : files) {
    fmt::print("{}\n{:>7}  {:<16}  {:<44}  {}\n", printable(file), "kernels", "verdict", "remedy", "family");
    for (const auto& [row, count] : rows)
      fmt::print("{:>7}  {:<16}  {:<44}  {}\n", count, row[1], printable(row[2]), printable(row[0]));
    fmt::print("\n");
  }
  if (found.kernels.empty()) return fmt::print("No GPU kernels were found.\n");
  fmt::print("{} kernels: {} clean, {} suspect, {} nondeterministic. {} have no remedy.\n",
             found.kernels.size(), totals[0], totals[1], totals[2], without_remedy);
}

}  // namespace

int scan(const Database& database, const Paths& paths, bool as_json) {
  const Survey found = survey(database, paths);
  (as_json ? print_survey_json : print_survey)(found);
  return found.errors.empty() ? 0 : kBadInput;
}

}  // namespace detshim::cli
