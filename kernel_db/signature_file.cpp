#include "kernel_db/signature_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include "base/dtype.h"
#include "base/formatted.h"
#include "kernel_db/toml.h"

namespace detshim {
namespace {

using Names = std::vector<std::string_view>;

// The largest parameter block that CUDA allows.
constexpr std::int64_t kMaxBytes = 32764;

[[noreturn]] void fail(const toml::source_region& where, std::string_view message) {
  throw SignatureError(formatted("{}:{}: {}", where.path ? *where.path : "", where.begin.line, message));
}

template <class T>
const auto& expect(const toml::node& node, std::string_view what, std::string_view type) {
  const auto* value = node.as<T>();
  if (!value) fail(node.source(), formatted("{} must be {}", what, type));
  return *value;
}

const toml::table& table_of(const toml::node& node, std::string_view what) {
  return expect<toml::table>(node, what, "a table");
}
const toml::array& array_of(const toml::node& node, std::string_view what) {
  return expect<toml::array>(node, what, "an array");
}
const std::string& string_of(const toml::node& node, std::string_view what) {
  return expect<std::string>(node, what, "a string").get();
}

std::size_t number_of(const toml::node& node, std::string_view what) {
  const std::int64_t value = expect<std::int64_t>(node, what, "a whole number").get();
  if (value < 0 || value > kMaxBytes) fail(node.source(), formatted("{} must be 0 to {}", what, kMaxBytes));
  return value;
}

const toml::node& required(const toml::table& table, std::string_view key) {
  const toml::node* node = table.get(key);
  if (!node) fail(table.source(), formatted("'{}' is missing", key));
  return *node;
}

std::size_t one_of(const toml::node& where, std::string_view what, std::string_view value,
                   const Names& names) {
  const auto found = std::ranges::find(names, value);
  if (found == names.end()) {
    fail(where.source(),
         formatted("unknown {} '{}'; expected one of: {}", what, value, fmt::join(names, ", ")));
  }
  return found - names.begin();
}

// A misspelt key would otherwise drop a check without a word.
void allow_keys(const toml::table& table, std::string_view what, const Names& names) {
  for (const auto& [key, node] : table) one_of(node, what, key.str(), names);
}

template <class Specs>
Names names_in(const Specs& specs) {
  Names names;
  for (const auto& spec : specs) names.push_back(spec.name);
  return names;
}

CaptureTable read_captures(const toml::table& file) {
  CaptureTable captures;
  if (const toml::node* node = file.get("captures")) {
    for (const auto& [name, spellings] : table_of(*node, "'captures'")) {
      for (const auto& [spelling, value] : table_of(spellings, "a capture")) {
        captures[std::string(name.str())][std::string(spelling.str())] =
            string_of(value, "a capture's value");
      }
    }
  }
  return captures;
}

Pattern read_pattern(const toml::node& node, const CaptureTable& captures) {
  try {
    return {string_of(node, "'pattern'"), captures};
  } catch (const std::invalid_argument& error) {
    fail(node.source(), error.what());
  }
}

std::vector<std::string> possible_values(const toml::node& node, const Pattern& pattern) {
  const std::string& text = string_of(node, "the value");
  if (const auto name = capture_in(text); name && !pattern.captures().contains(*name))
    fail(node.source(), formatted("the pattern has no {}", text));
  return values_of(text, pattern);
}

// Fills in the signature's parameters and returns the sizes that each can have.
std::vector<std::set<std::size_t>> read_parameters(const toml::node& node, Signature& signature) {
  std::vector<std::string> parameters;
  std::vector<std::set<std::size_t>> sizes;
  for (const toml::node& item : array_of(node, "'parameters'")) {
    auto& possible = sizes.emplace_back();
    if (!item.is_string()) {
      possible.insert(number_of(item, "a parameter's size"));
      parameters.push_back(std::to_string(*possible.begin()));
      continue;
    }
    parameters.push_back(string_of(item, "a parameter"));
    if (!capture_in(parameters.back()))
      fail(item.source(), "a parameter's size is a number or \"{Capture}\"");
    for (const std::string& type : possible_values(item, signature.pattern)) {
      const auto size = size_named(type);
      possible.insert(size ? *size : kDTypes[one_of(item, "element type", type, names_in(kDTypes))].bytes);
    }
  }
  signature.parameters = std::move(parameters);
  return sizes;
}

// Null if the size suits.
const char* size_wanted(ArgumentSpec::Kind kind, std::size_t size) {
  using enum ArgumentSpec::Kind;
  switch (kind) {
    case pointer: return size == 8 ? nullptr : "a pointer has 8";
    case integer: return size == 4 || size == 8 ? nullptr : "an integer has 4 or 8";
    case element: return size == 2 || size == 4 || size == 8 ? nullptr : "an element has 2, 4 or 8";
    case real: return size == 4 || size == 8 ? nullptr : "a float has 4 or 8";
    case structure: return nullptr;
    case flag: return size == 1 || size == 4 ? nullptr : "a flag has 1 or 4";
    default:
      return size > 0 && size % 8 == 0 && size <= 8 * ArgumentSpec::kMaxIntegers
                 ? nullptr
                 : "a list has 1 to 8 integers of 8";
  }
}

Field read_field(const toml::node& node, const std::vector<std::set<std::size_t>>& sizes,
                 ArgumentSpec::Kind kind) {
  Field field;
  if (const toml::table* table = node.as_table()) {
    allow_keys(*table, "key", {"parameter", "offset", "size"});
    field = {number_of(required(*table, "parameter"), "'parameter'"),
             number_of(required(*table, "offset"), "'offset'"),
             number_of(required(*table, "size"), "'size'")};
    if (field.size == 0) fail(node.source(), "'size' must not be 0");
  } else {
    field.parameter = number_of(node, "a parameter's position");
  }
  if (field.parameter >= sizes.size()) {
    fail(node.source(), formatted("there is no parameter {}: 'parameters' lists {}, counted from 0",
                                  field.parameter, sizes.size()));
  }
  for (const std::size_t whole : sizes[field.parameter]) {
    const std::size_t size = field.size == 0 ? whole : field.size;
    if (field.offset + size > whole) {
      fail(node.source(), formatted("the field ends beyond its parameter's {} bytes", whole));
    }
    if (const char* wanted = size_wanted(kind, size)) {
      fail(node.source(), formatted("{} bytes cannot hold this value: {}", size, wanted));
    }
  }
  return field;
}

void read_options(const toml::table& options, Signature& signature) {
  allow_keys(options, "option", names_in(signature.replacement->options));
  for (const OptionSpec& spec : signature.replacement->options) {
    if (spec.is_optional && !options.contains(spec.name)) continue;
    const toml::node& node = required(options, spec.name);
    for (const std::string& value : possible_values(node, signature.pattern)) {
      one_of(node, spec.name, value, {spec.values.begin(), spec.values.end()});
    }
    signature.options.add(spec.name, string_of(node, "an option"));
  }
}

void read_arguments(const toml::table& arguments, const std::vector<std::set<std::size_t>>& sizes,
                    Signature& signature) {
  Names names;
  for (const ArgumentSpec& spec : signature.replacement->arguments)
    names.insert(names.end(), spec.names.begin(), spec.names.end());
  allow_keys(arguments, "argument", names);
  for (const ArgumentSpec& spec : signature.replacement->arguments) {
    for (const std::string_view name : spec.names) {
      if (spec.is_optional && !arguments.contains(name)) continue;
      signature.arguments.add(name, read_field(required(arguments, name), sizes, spec.kind));
    }
  }
}

void read_redirect(const toml::table& table, Replacements replacements, Signature& signature) {
  const auto sizes = read_parameters(required(table, "parameters"), signature);
  const toml::node& name = required(table, "replacement");
  signature.replacement =
      &replacements[one_of(name, "replacement", string_of(name, "'replacement'"), names_in(replacements))];
  const toml::node& grade = required(table, "grade");
  signature.grade = string_of(grade, "'grade'");
  one_of(grade, "grade", signature.grade, {"run-to-run", "gpu-to-gpu"});
  if (const toml::node* harmless = table.get("harmless")) {
    signature.harmless = expect<bool>(*harmless, "'harmless'", "true or false").get();
  }
  if (!std::ranges::all_of(signature.replacement->options, &OptionSpec::is_optional) ||
      table.contains("options"))
    read_options(table_of(required(table, "options"), "'options'"), signature);
  if (std::empty(signature.replacement->arguments) && !table.contains("arguments")) return;

  const toml::table& arguments = table_of(required(table, "arguments"), "'arguments'");
  read_arguments(arguments, sizes, signature);
  if (const toml::node* checks = table.get("checks")) {
    for (const toml::node& item : array_of(*checks, "'checks'")) {
      const toml::array& pair = array_of(item, "a check");
      if (pair.size() != 2) fail(item.source(), "a check is a pair of fields");
      signature.checks.push_back({read_field(pair[0], sizes, ArgumentSpec::Kind::integer),
                                  read_field(pair[1], sizes, ArgumentSpec::Kind::integer)});
    }
  }
  for (const auto& [argument, field] : signature.arguments) {
    const auto guards = [parameter = field.parameter](const Check& check) {
      return check.left.parameter == parameter || check.right.parameter == parameter;
    };
    if (field.size != 0 && !signature.replacement->checks_its_sizes &&
        std::ranges::none_of(signature.checks, guards)) {
      fail(arguments.source(), formatted("'{}' is read from inside a struct, whose size does not prove its "
                                         "layout: add 'checks' on that parameter",
                                         argument));
    }
  }
}

Signature read_signature(const toml::table& table, const CaptureTable& captures, Replacements replacements) {
  const toml::node& remedy = required(table, "remedy");
  Signature signature{string_of(required(table, "id"), "'id'"),
                      string_of(required(table, "description"), "'description'"),
                      read_pattern(required(table, "pattern"), captures),
                      static_cast<Remedy>(one_of(remedy, "remedy", string_of(remedy, "'remedy'"),
                                                 {kRemedyNames.begin(), kRemedyNames.end()}))};
  if (signature.id.empty() || signature.id.find_first_of(", ") != std::string::npos) {
    fail(table.source(), "'id' must be one word, without commas");
  }
  Names keys{"id", "description", "pattern", "remedy", "parameters", "verified"};
  if (signature.remedy == Remedy::redirect) {
    keys.insert(keys.end(), {"replacement", "grade", "options", "arguments", "checks", "harmless"});
  }
  allow_keys(table, "key", keys);
  if (signature.remedy == Remedy::redirect) {
    read_redirect(table, replacements, signature);
  } else if (const toml::node* parameters = table.get("parameters")) {
    read_parameters(*parameters, signature);
  }
  if (const toml::node* releases = table.get("verified")) {
    signature.verified.emplace();
    for (const toml::node& release : array_of(*releases, "'verified'"))
      signature.verified->push_back(string_of(release, "a release"));
  }
  return signature;
}

}  // namespace

std::vector<Signature> parse_signatures(std::string_view toml_text, const std::string& file_name,
                                        Replacements replacements) {
  toml::table file;
  try {
    file = toml::parse(toml_text, std::string_view(file_name));
  } catch (const toml::parse_error& error) {
    fail(error.source(), error.description());
  }
  const toml::node& format = required(file, "format");
  if (const std::size_t version = number_of(format, "'format'"); version != kSignatureFormat) {
    fail(format.source(),
         formatted("this is format {}, and this detshim reads format {}", version, kSignatureFormat));
  }
  allow_keys(file, "key", {"format", "captures", "signature"});
  const CaptureTable captures = read_captures(file);
  std::vector<Signature> signatures;
  for (const toml::node& node : array_of(required(file, "signature"), "'signature' (write [[signature]])")) {
    Signature signature = read_signature(table_of(node, "a signature"), captures, replacements);
    if (std::ranges::find(signatures, signature.id, &Signature::id) != signatures.end()) {
      fail(node.source(), formatted("the id '{}' is used twice", signature.id));
    }
    signature.source = formatted("{}:{}", file_name, node.source().begin.line);
    signatures.push_back(std::move(signature));
  }
  return signatures;
}

std::string read_signature_file(const std::string& path) {
  constexpr std::size_t kMaxFileBytes = 16 << 20;
  std::ifstream file(path, std::ios::binary);
  if (!file) throw SignatureError(formatted("{}: {}", path, std::strerror(errno)));
  std::string text;
  for (std::array<char, 4096> block{}; file.read(block.data(), block.size()).gcount() > 0;) {
    text.append(block.data(), file.gcount());
    if (text.size() > kMaxFileBytes)
      throw SignatureError(formatted("{}: it is over the limit of 16 MiB", path));
  }
  return text;
}

}  // namespace detshim
