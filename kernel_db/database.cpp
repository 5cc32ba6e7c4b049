#include "kernel_db/database.h"

#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <filesystem>

#include "base/formatted.h"
#include "kernel_db/builtin_signatures.h"
#include "kernel_db/signature_file.h"

namespace detshim {
namespace {

std::vector<std::size_t> expected_sizes(const std::vector<std::string>& parameters,
                                        const StringMap& captures) {
  std::vector<std::size_t> sizes;
  for (const std::string& parameter : parameters) {
    const auto capture = capture_in(parameter);
    sizes.push_back(size_named(capture ? captures.at(*capture) : parameter).value());
  }
  return sizes;
}

std::vector<std::string> files_at(const std::string& path) {
  if (!std::filesystem::is_directory(path)) return {path};
  std::vector<std::string> files = toml_files_in(path);
  if (files.empty()) throw SignatureError(formatted("{}: the folder has no .toml files", path));
  return files;
}

}  // namespace

bool has_toml_ending(const std::string& path) {
  constexpr std::string_view kEnding = ".toml";
  return path.size() >= kEnding.size() && strcasecmp(&path[path.size() - kEnding.size()], ".toml") == 0;
}

std::vector<std::string> toml_files_in(const std::string& folder) {
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (has_toml_ending(entry.path()) && !hidden && !entry.is_directory()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

Database::Database(Replacements replacements, std::span<const std::string> paths)
    : replacements_(replacements) {
  for (const std::string& path : paths) add_path(path);
  for (const auto& [name, text] : builtin_signatures()) add(text, std::string(name));
}

void Database::add_path(const std::string& path) {
  const auto keeping_errors = [this](const auto& step) {
    try {
      step();
    } catch (const std::runtime_error& error) {
      errors_.emplace_back(error.what());
    }
  };
  keeping_errors([&] {
    for (const std::string& file : files_at(path))
      keeping_errors([&] { add(read_signature_file(file), file); });
  });
}

void Database::add(std::string_view text, const std::string& file_name) {
  std::vector<Signature> signatures = parse_signatures(text, file_name, replacements_);
  for (const char c : text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0)) {
    if (c != '\r') hash_.add({&c, 1});
  }
  for (Signature& signature : signatures) {
    if (std::ranges::find(signatures_, signature.id, &Signature::id) == signatures_.end()) {
      signatures_.push_back(std::move(signature));
    }
  }
}

Match Database::match(std::string_view demangled_name, std::span<const std::size_t> parameter_sizes) const {
  Match other_layout;
  for (const Signature& signature : signatures_) {
    const auto captures = signature.pattern.match(demangled_name);
    if (!captures) continue;
    if (signature.parameters) {
      const auto expected = expected_sizes(*signature.parameters, *captures);
      if (!std::ranges::equal(expected, parameter_sizes)) {
        if (!other_layout.signature && !signature.harmless) {
          other_layout = {&signature,
                          Remedy::report,
                          {},
                          formatted("its parameter sizes are [{}], and the signature expects [{}]",
                                    fmt::join(parameter_sizes, ", "), fmt::join(expected, ", ")),
                          true};
        }
        continue;
      }
    }
    // A changed layout says more than the op's catch-all entry does.
    if (signature.remedy >= Remedy::report && other_layout.signature) return other_layout;
    if (signature.remedy == Remedy::report)
      return {&signature, Remedy::report, {}, "detshim has no replacement for it"};
    Match match{&signature, signature.remedy};
    for (const auto& [option, value] : signature.options) {
      const auto capture = capture_in(value);
      match.options.add(option, capture ? captures->at(*capture) : value);
    }
    return match;
  }
  return other_layout;
}

}  // namespace detshim
