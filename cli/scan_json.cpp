#include "cli/scan_json.h"

#include <nlohmann/json.hpp>

#include "base/formatted.h"
#include "cli/commands.h"
#include "gpu_code/bytes.h"

namespace detshim::cli {

// A kernel at a time, so that memory does not double.
void print_scan_json(const Survey& found, std::optional<int> architecture) {
  using Json = nlohmann::ordered_json;
  const auto text = [](const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); };
  fmt::print(R"({{"detshim_scan": 1, "architecture": {}, "errors": {}, "kernels": [)",
             text(architecture ? Json(*architecture) : Json()), text(found.errors));
  for (const KernelInFile& kernel : found.kernels) {
    const Signature* signature = kernel.match.signature;
    fmt::print("{}\n{}", &kernel == found.kernels.data() ? "" : ",",
               text({{"symbol", printable(kernel.symbol)},
                     {"verdict", kVerdictNames[static_cast<std::size_t>(kernel.verdict)]},
                     {"remedy", kernel.remedy()},
                     {"reason", kernel.reason},
                     {"signature", signature ? Json(signature->id) : Json()},
                     {"family", printable(family_of(kernel.symbol))},
                     {"parameters", kernel.parameter_sizes},
                     {"code", formatted("{:016x}", kernel.code_hash)},
                     {"file", kernel.file}}));
  }
  fmt::print("\n]}}\n");
}

bool is_saved_scan(std::string_view text) {
  return text.substr(0, 64).find(R"("detshim_scan")") != std::string_view::npos;
}

std::vector<KernelInFile> read_saved_scan(std::string_view text) try {
  const auto scan = nlohmann::json::parse(text);
  if (scan.at("detshim_scan") != 1) throw ScanError("it is a scan in a newer format than 1");
  std::vector<KernelInFile> kernels;
  for (const auto& kernel : scan.at("kernels")) {
    const auto verdict = std::ranges::find(kVerdictNames, kernel.at("verdict").get<std::string>());
    if (verdict == kVerdictNames.end()) throw std::invalid_argument("a verdict is unknown");
    kernels.push_back({.file = kernel.at("file"),
                       .symbol = kernel.at("symbol"),
                       .parameter_sizes = kernel.at("parameters"),
                       .verdict = static_cast<Verdict>(verdict - kVerdictNames.begin()),
                       .reason = kernel.at("reason"),
                       .code_hash = std::strtoull(kernel.value("code", "").c_str(), nullptr, 16),
                       .is_rewritable = kernel.at("remedy") == "rewrite"});
  }
  return kernels;
} catch (const ScanError&) {
  throw;
} catch (const std::exception& error) {
  throw ScanError(formatted("it is a damaged scan: {}", error.what()));
}

}  // namespace detshim::cli
