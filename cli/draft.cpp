// detshim db draft. As written, a draft only reports: a redirect needs a person to confirm what the kernel
// does.
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/formatted.h"
#include "cli/binaries.h"
#include "cli/commands.h"

namespace detshim::cli {
namespace {

using Kernels = std::vector<const KernelInFile*>;

// JSON's strings are TOML's too.
std::string quote(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

// A pattern for exactly this text, but for bytes that a file could not hold.
std::string literal(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (c == '*' || c == '{' || c == '\\') pattern += '\\';
    pattern += c >= ' ' && c <= '~' ? c : '*';
  }
  return pattern;
}

std::string field(const Field& of) {
  if (of.size == 0) return std::to_string(of.parameter);
  return formatted("{{ parameter = {}, offset = {}, size = {} }}", of.parameter, of.offset, of.size);
}

std::string id_for(const std::string& family) {
  std::string id = "draft." + family.substr(family.rfind(':') + 1);
  std::ranges::replace_if(
      id, [](unsigned char c) { return c >= 0x80 || (!std::isalnum(c) && c != '.'); }, '_');
  return id;
}

std::string entry(const std::string& id, const std::string& description, const std::string& pattern,
                  const std::vector<std::size_t>& sizes) {
  return formatted(
      "[[signature]]\nid = {}\ndescription = {}\npattern = {}\nparameters = [{}]\nremedy = \"report\"\n",
      quote(id), quote(description), quote(pattern), fmt::join(sizes, ", "));
}

class Draft {
 public:
  explicit Draft(const Database& database) {
    for (const Signature& signature : database.signatures()) ids_.insert(signature.id);
  }

  // The old entry with the new sizes, its redirect commented out.
  void add_drifted(const KernelInFile& kernel) {
    const Signature& old = *kernel.match.signature;
    entries_ += formatted("\n# DRIFTED from {}: {}.\n", printable(old.id), kernel.match.reason);
    std::string pattern = old.pattern.text();
    for (const auto& [name, spellings] : old.pattern.captures()) {
      if (captures_.try_emplace(name, spellings).first->second != spellings)
        pattern = literal(demangle(kernel.symbol));
    }
    start(old.id + ".new", old.description, pattern, kernel);
    if (!old.replacement) return;
    entries_ +=
        "# Check each argument, above all offsets inside a struct. Then use these lines for the remedy "
        "above,\n"
        "# and run a job with DETSHIM_VERIFY=1.\n";
    entries_ += formatted("# remedy = \"redirect\"\n# replacement = \"{}\"\n# grade = \"{}\"\n",
                          old.replacement->name, old.grade);
    for (const auto& [name, value] : old.options)
      entries_ += formatted("# options.{} = {}\n", name, quote(value));
    for (const auto& [name, place] : old.arguments)
      entries_ += formatted("# arguments.{} = {}\n", name, field(place));
    std::vector<std::string> checks;
    checks.reserve(old.checks.size());
    for (const auto& [left, right] : old.checks)
      checks.push_back(formatted("[{}, {}]", field(left), field(right)));
    if (!checks.empty()) entries_ += formatted("# checks = [{}]\n", fmt::join(checks, ", "));
  }

  void add_unlisted(const Signature& signature) {
    entries_ += formatted(
        "\n# {} ({}) does not list this release. Once you have checked that it fits, copy it here\n"
        "# and add the release to `verified`.\n",
        printable(signature.id), printable(signature.source));
  }

  // One entry for a whole family, unless that would take in kernels that are fine or have signatures.
  void add_family(const std::string& family, const Kernels& all) {
    const auto is_uncovered = [](const KernelInFile* kernel) {
      return !kernel->match.signature && kernel->lacks_remedy();
    };
    const std::string id = id_for(family);
    const std::string shared = formatted("void {}<*", literal(family));
    const auto fits = [&, pattern = Pattern(shared, {})](const KernelInFile* kernel) {
      return is_uncovered(kernel) && kernel->parameter_sizes == all[0]->parameter_sizes &&
             pattern.match(demangle(kernel->symbol));
    };
    const bool together = all.size() > 1 && std::ranges::all_of(all, fits);
    for (const KernelInFile* kernel : all) {
      if (!is_uncovered(kernel)) continue;
      const std::string name = demangle(kernel->symbol);
      entries_ += together ? formatted("\n# {} kernels, such as {}\n", all.size(), printable(name)) : "\n";
      start(id, kernel->reason, together ? shared : literal(name), *kernel);
      if (together) return;
    }
  }

  void print() const {
    fmt::print(
        "# Drafted by detshim db draft. docs/signatures.md says how to give an entry a remedy.\nformat = "
        "1\n");
    if (!has_entry_) fmt::print("signature = []  # nothing is uncovered, and nothing drifted\n");
    for (const auto& [name, spellings] : captures_) {
      fmt::print("\n[captures.{}]\n", quote(name));
      for (const auto& [spelling, value] : spellings) fmt::print("{} = {}\n", quote(spelling), quote(value));
    }
    fmt::print("{}", entries_);
  }

 private:
  void start(const std::string& stem, const std::string& description, const std::string& pattern,
             const KernelInFile& kernel) {
    std::string id = stem;
    for (int number = 2; !ids_.insert(id).second; ++number) id = formatted("{}.{}", stem, number);
    has_entry_ = true;
    entries_ += entry(id, description, pattern, kernel.parameter_sizes);
  }

  std::set<std::string> ids_;
  CaptureTable captures_;
  std::string entries_;
  bool has_entry_ = false;
};

}  // namespace

std::string draft_entry(const std::string& symbol, const std::vector<std::size_t>& sizes,
                        const std::string& description) {
  return entry(id_for(family_of(symbol)), description, literal(demangle(symbol)), sizes);
}

int db_draft(const Database& database, const Paths& libraries) {
  const Survey found = survey(database, libraries);
  Draft draft(database);
  std::set<std::pair<const Signature*, std::vector<std::size_t>>> drifts;
  std::set<const Signature*> seen;
  std::map<std::string, Kernels> families;
  for (const KernelInFile& kernel : found.kernels) {
    families[family_of(kernel.symbol)].push_back(&kernel);
    if (kernel.remedy() == "redirect" && kernel.is_of_other_release && std::filesystem::exists(kernel.file) &&
        seen.insert(kernel.match.signature).second)
      draft.add_unlisted(*kernel.match.signature);
    if (kernel.match.drifted && drifts.emplace(kernel.match.signature, kernel.parameter_sizes).second) {
      fmt::print(stderr, "detshim: {} drifted: {}\n", printable(kernel.match.signature->id),
                 kernel.match.reason);
      draft.add_drifted(kernel);
    }
  }
  for (const auto& [family, kernels] : families) draft.add_family(family, kernels);
  if (found.kernels.empty() && found.errors.empty()) print_error("no GPU kernels were found");
  if (found.kernels.empty()) return kBadInput;
  draft.print();
  return found.errors.empty() ? 0 : kBadInput;
}

}  // namespace detshim::cli
