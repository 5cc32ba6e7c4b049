// A few values in the order of their names. A launch reads them, so they lie side by side.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace detshim {

template <class Value>
class NamedValues {
 public:
  // `name` is new.
  void add(std::string_view name, Value value) {
    items_.emplace(std::ranges::upper_bound(items_, name, std::less(), &Item::first), name, std::move(value));
  }

  // Null if there is none.
  [[nodiscard]] const Value* find(std::string_view name) const {
    for (const auto& [own, value] : items_) {
      if (own == name) return &value;
    }
    return nullptr;
  }

  [[nodiscard]] auto begin() const { return items_.begin(); }
  [[nodiscard]] auto end() const { return items_.end(); }

 private:
  using Item = std::pair<std::string, Value>;
  std::vector<Item> items_;
};

}  // namespace detshim
