// What a signature may redirect to: a replacement's options and arguments. The lists do not own their items,
// so a spec must be a constant. Those items are C strings, because GCC 12 cannot construct a string_view
// there.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

namespace detshim {

// A choice that is fixed for a kernel, such as its element type.
struct OptionSpec {
  const char* name;
  std::initializer_list<const char*> values;
  bool is_optional = false;
};

// Values of one kind that are read from each launch.
struct ArgumentSpec {
  enum class Kind : std::uint8_t { integer, pointer, element, real, flag, integers, structure };
  static constexpr std::size_t kMaxIntegers = 8;  // in a list, of 8 bytes each

  Kind kind;
  std::initializer_list<const char*> names;
  bool is_optional = false;
};

struct ReplacementSpec {
  std::string_view summary;  // for the manual, in Markdown
  std::initializer_list<OptionSpec> options{};
  std::initializer_list<ArgumentSpec> arguments{};
  // It tests its sizes against each other, so a signature may read them from a struct with no `checks`.
  bool checks_its_sizes = false;
};

struct Replacement : ReplacementSpec {
  std::string_view name;
  std::size_t index;  // in its list
};

// Signatures point into the list, so it must outlive them.
using Replacements = std::span<const Replacement>;

}  // namespace detshim
