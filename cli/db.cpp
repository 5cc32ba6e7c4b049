// detshim db list, explain and check
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "base/formatted.h"
#include "cli/binaries.h"
#include "cli/commands.h"
#include "formats/setting_values.h"
#include "replacements/specs.h"

namespace detshim::cli {
namespace {

namespace fs = std::filesystem;

std::string remedy_of(const Signature& signature) {
  if (signature.remedy == Remedy::redirect) return formatted("redirect to {}", signature.replacement->name);
  return std::string(name_of(signature.remedy));
}

nlohmann::ordered_json json_of(const Signature& signature) {
  nlohmann::ordered_json json{{"id", signature.id},
                              {"description", signature.description},
                              {"remedy", name_of(signature.remedy)},
                              {"source", signature.source}};
  if (!signature.replacement) return json;
  json["replacement"] = signature.replacement->name;
  json["grade"] = signature.grade;
  auto& options = json["options"] = nlohmann::ordered_json::object();
  for (const auto& [name, text] : signature.options) options[name] = values_of(text, signature.pattern);
  return json;
}

nlohmann::ordered_json json_of(const Replacement& replacement) {
  auto options = nlohmann::ordered_json::object();
  for (const OptionSpec& option : replacement.options) options[option.name] = std::vector(option.values);
  std::vector<const char*> required;
  std::vector<const char*> optional;
  for (const ArgumentSpec& spec : replacement.arguments) {
    auto& names = spec.is_optional ? optional : required;
    names.insert(names.end(), spec.names);
  }
  return {{"name", replacement.name},
          {"summary", replacement.summary},
          {"options", options},
          {"arguments", required},
          {"optional_arguments", optional}};
}

void print_database_json(const Database& database) {
  nlohmann::ordered_json json{{"detshim_db", 1}};
  for (const Signature& signature : database.signatures()) json["signatures"].push_back(json_of(signature));
  for (const Replacement& replacement : database.replacements())
    json["replacements"].push_back(json_of(replacement));
  fmt::print("{}\n", json.dump(1, ' ', true, nlohmann::ordered_json::error_handler_t::replace));
}

void show_nearest(const Database& database, const std::string& name) {
  const Signature* nearest = nullptr;
  Pattern::Mismatch best;
  for (const Signature& signature : database.signatures()) {
    if (auto mismatch = signature.pattern.mismatch(name);
        !signature.pattern.match(name) && mismatch.matched > best.matched) {
      nearest = &signature;
      best = std::move(mismatch);
    }
  }
  constexpr std::size_t kMoreThanChance = 20;
  if (!nearest || best.matched < std::min(kMoreThanChance, nearest->pattern.text().size() / 2)) return;
  say(formatted("nearest miss: {} ({}) wants '{}' where the name has '{}'", nearest->id, nearest->source,
                best.wanted, best.found));
}

// `top` and the folders below it, where they have a .toml file. Links and hidden folders are not followed.
Paths folders_with_toml(const std::string& top) {
  std::set<std::string> folders;
  for (fs::recursive_directory_iterator entry(top, fs::directory_options::skip_permission_denied);
       entry != end(entry); ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (has_toml_ending(entry->path()) && !entry->is_directory()) {
      folders.insert(entry.depth() == 0 ? top : entry->path().parent_path().string());
    }
  }
  return {folders.begin(), folders.end()};
}

bool has_an_entry(const std::string& folder) {
  return std::ranges::any_of(toml_files_in(folder), [](const std::string& path) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      if (trimmed(line).starts_with("[[signature]]")) return true;
    }
    return false;
  });
}

// Validates the signatures in and below `top`, and returns how many folders have some. Beside GPU code, a
// .toml file with no entry is taken for a package's own, such as its pyproject.toml.
int validate_folders(const std::string& top, bool has_gpu_code, bool& are_valid) {
  int count = 0;
  for (const std::string& folder : folders_with_toml(top)) {
    if (has_gpu_code && !has_an_entry(folder)) continue;
    ++count;
    if (print_errors(Database(all_replacements(), Paths{folder}).errors())) {
      are_valid = false;
    } else {
      say(folder +
          (folder == top ? ": valid" : ": valid; as a subfolder, it has to be named to be in force"));
    }
  }
  return count;
}

}  // namespace

int db_list(const Database& database, bool as_json) {
  if (as_json) {
    print_database_json(database);
    return 0;
  }
  for (const Signature& signature : database.signatures()) {
    say(formatted("{:<34} {:<38} {} [{}]", signature.id, remedy_of(signature), signature.description,
                  signature.source));
  }
  return 0;
}

int db_explain(const Database& database, const std::string& symbol,
               const std::optional<std::vector<std::size_t>>& sizes) {
  const std::string name = demangle(symbol);
  say("name: " + name);
  const Signature* first = nullptr;
  for (const Signature& signature : database.signatures()) {
    const auto captures = signature.pattern.match(name);
    if (!captures) continue;
    if (!first) first = &signature;
    say(formatted("matches {} ({}): {}", signature.id, signature.source, remedy_of(signature)));
    for (const auto& [capture, value] : *captures) say(formatted("  {} is {}", capture, value));
    if (signature.parameters)
      say(formatted("  if its parameter sizes are [{}]", fmt::join(signature.parameters.value(), ", ")));
  }
  if (!first) say("no signature matches, so a scan of its code decides");
  if (!first || first->remedy == Remedy::report) show_nearest(database, name);
  if (!sizes) return first ? 0 : kFoundSomething;
  const Match match = database.match(name, *sizes);
  if (!match.signature) return kFoundSomething;
  say(formatted(
      "with these sizes, {} applies: {}", match.signature->id,
      match.remedy == Remedy::report ? "report, because " + match.reason : remedy_of(*match.signature)));
  return match.drifted ? kFoundSomething : 0;
}

int db_check(Paths signature_paths, const Paths& paths) {
  Paths binaries;
  Paths checked;
  for (const std::string& path : paths) {
    const bool is_folder = fs::is_directory(path);
    if (is_folder ? has_an_entry(path) : has_toml_ending(path)) checked.push_back(path);
    if (is_folder || !has_toml_ending(path)) binaries.push_back(path);
  }
  signature_paths.insert(signature_paths.begin(), checked.begin(), checked.end());
  const Database database(all_replacements(), signature_paths);
  if (print_errors(database.errors())) return kBadInput;

  const Survey found = survey(database, binaries);
  bool are_valid = true;
  bool has_only_signatures = found.kernels.empty() && found.errors.empty();
  for (const std::string& path : paths) {
    if (fs::is_directory(path)) {
      const bool has_gpu_code = std::ranges::any_of(
          found.kernels,
          [top = fs::path(path) / ""](const auto& kernel) { return kernel.file.starts_with(top.native()); });
      has_only_signatures &= validate_folders(path, has_gpu_code, are_valid) > 0;
    } else if (has_toml_ending(path)) {
      say(path + ": valid");
    } else {
      has_only_signatures = false;
    }
  }
  if (!are_valid) return kBadInput;
  if (has_only_signatures) return 0;

  std::map<std::string, int> matched;
  std::set<std::string> drifts;
  int unknown = 0;
  for (const KernelInFile& kernel : found.kernels) {
    if (kernel.match.drifted) {
      drifts.insert(formatted("DRIFTED {}: {}", kernel.match.signature->id, kernel.match.reason));
    } else if (kernel.match.signature) {
      ++matched[kernel.match.signature->id];
    } else if (kernel.lacks_remedy()) {
      ++unknown;
    }
  }
  for (const auto& [id, count] : matched) say(formatted("{:>7}  {}", count, id));
  for (const std::string& drift : drifts) say(drift);
  say(formatted("{} kernels: {} layouts drifted, and {} flagged kernels have no signature.",
                found.kernels.size(), drifts.size(), unknown));
  if (unknown > 0 || !drifts.empty()) say("'detshim db draft' writes entries for them.");
  if (!found.errors.empty()) return kBadInput;
  return drifts.empty() && !found.kernels.empty() ? 0 : kFoundSomething;
}

}  // namespace detshim::cli
