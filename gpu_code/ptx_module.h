// The top level of a PTX file: its kernels, functions and variables.
#pragma once

#include <map>
#include <optional>

#include "gpu_code/ptx_tokens.h"

namespace detshim::ptx {

struct Variable {
  Text name{};
  std::size_t bytes = 0;  // 0 for an array of unknown length
  bool is_pointer = false;

  // From a declaration such as .param .align 8 .b8 name[24].
  static Variable declared_by(std::span<const Text> words);
};

struct Item {
  Text kind;  // .entry, .func, or a variable's space
  Text name;
  Text text;  // all of it
  Words header;
  std::optional<Text> body{};  // only for a function that is defined here

  [[nodiscard]] bool is_function() const { return kind == ".entry" || kind == ".func"; }
  [[nodiscard]] std::vector<Variable> parameters() const;
};

// Throws ScanError.
std::vector<Item> items_of(Text text);

// It refers to `text`, and does not copy it.
class Module {
 public:
  explicit Module(Text text);

  // A function's definition if there is one, and null for a name that is not declared.
  [[nodiscard]] const Item* find(Text name) const;

  // The items that `code` refers to, directly or through functions, with their prototypes, in file order.
  [[nodiscard]] std::vector<const Item*> used_by(Text code) const;

  Text version;
  Text target;

 private:
  std::vector<Item> items_;
  std::multimap<Text, std::size_t> by_name_;
};

}  // namespace detshim::ptx
