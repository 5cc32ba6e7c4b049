#include "base/names.h"

#include <cxxabi.h>

#include <charconv>
#include <cstdlib>
#include <memory>

#include "base/formatted.h"

namespace detshim {
namespace {

// A mangled name starts with its scopes, each as a length and a word.
std::string leading_scopes(std::string_view symbol) {
  std::string name;
  symbol.remove_prefix(symbol.starts_with("_ZN") ? 3 : 2);
  for (std::size_t length = 0;; symbol.remove_prefix(length)) {
    const auto [word, error] = std::from_chars(symbol.begin(), symbol.end(), length);
    symbol = {word, symbol.end()};
    if (error != std::errc() || length > symbol.size()) return name;
    name.append(name.empty() ? "" : "::")
        .append(symbol.starts_with("_GLOBAL__N") ? "(anonymous namespace)" : symbol.substr(0, length));
  }
}

}  // namespace

std::string demangle(const std::string& symbol) {
  // Without this check the demangler reads a C kernel named "f" as the type float.
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  return name ? name.get() : symbol;
}

std::string family_of(const std::string& symbol) {
  std::string scopes = symbol.starts_with("_Z") ? leading_scopes(symbol) : "";
  if (!scopes.empty()) return scopes;
  std::string name = demangle(symbol);
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  return name.substr(0, name.find_first_of("<(", 1));
}

bool is_cudnn_attention(std::string_view symbol) {
  return symbol.starts_with("cudnn_") && symbol.find("_sdpa_") != std::string_view::npos;
}

std::string printable(std::string_view text) {
  std::string result;
  for (const unsigned char c : text) {
    if (c >= ' ' && c <= '~') {
      result += static_cast<char>(c);
    } else {
      result += formatted("\\x{:02x}", c);
    }
  }
  return result;
}

}  // namespace detshim
