// A call of a replacement by argument name, with its arrays as doubles and its expected output.
#pragma once

#include <algorithm>
#include <bit>
#include <list>
#include <variant>

#include "replacements/replacements.h"
#include "replacements/specs.h"

namespace detshim::test {

struct Array {
  DType dtype;
  std::vector<double> values;
};

struct Call {
  using Value = std::variant<std::int64_t, float, std::vector<std::int64_t>, Array>;

  std::string replacement;
  StringMap options;
  std::map<std::string, Value> arguments;
  Array before;  // the output
  std::vector<double> after{};

  // `place` puts an Array in memory and returns its address.
  template <class Place>
  Plan plan(void* out, const Place& place) const {
    Signature signature{"test", "", Pattern("test", {})};
    signature.replacement = &*std::ranges::find(all_replacements(), replacement, &Replacement::name);
    std::list<std::vector<std::int64_t>> words;
    std::vector<const void*> values;
    std::vector<std::size_t> sizes;
    const auto pass = [&](const std::string& name, std::vector<std::int64_t> value) {
      signature.arguments.add(name, {values.size()});
      sizes.push_back(8 * value.size());
      values.push_back(words.emplace_back(std::move(value)).data());
    };
    pass("out", {std::bit_cast<std::int64_t>(out)});
    for (const auto& [name, value] : arguments) {
      if (const auto* count = std::get_if<std::int64_t>(&value)) pass(name, {*count});
      if (const auto* real = std::get_if<float>(&value))
        pass(name, {std::bit_cast<std::int64_t>(double{*real})});
      if (const auto* list = std::get_if<std::vector<std::int64_t>>(&value)) pass(name, *list);
      if (const auto* array = std::get_if<Array>(&value))
        pass(name, {std::bit_cast<std::int64_t>(place(*array))});
    }
    Match match{&signature, Remedy::redirect};
    for (const auto& [name, value] : options) match.options.add(name, value);
    return plan_replacement({match, sizes, values, {}});
  }
};

}  // namespace detshim::test
