// Machine code as NVIDIA's disassembler reads it, which owes nothing to detshim's own idea of the encoding.
#pragma once

#include <string>
#include <vector>

#include "rewrite/sass/decoder.h"

namespace detshim::test {

// The one that TEST_ARCHITECTURE names, or else sm_90.
const sass::Generation& tested_generation();
inline bool is_hopper() { return tested_generation().architecture == 90; }

// Registers have the decoder's numbers. RZ, URZ and PT are constants.
struct Token {
  explicit Token(std::string spelled);

  [[nodiscard]] bool has(std::string_view part) const { return text.find(part) != std::string::npos; }
  [[nodiscard]] bool is_predicate() const { return has("P") && !has("SR"); }

  std::string text;
  std::vector<int> registers;  // that are added up, if it is an address
  int descriptor = -1;
  int bank = -1;
  int scale = 1;  // of the first register
  std::int64_t integer = 0;
  double real = 0;
  bool is_negated;
  bool is_inverted;
  bool is_absolute;
};

struct Listed {
  Listed(std::string spelled, sass::Word from);

  [[nodiscard]] bool has(std::string_view modifier) const {
    return std::ranges::count(modifiers, modifier) > 0;
  }

  std::string text;
  sass::Word word;
  Token guard{"PT"};
  std::string name;
  std::vector<std::string> modifiers;
  std::vector<Token> operands;
};

using Listing = std::vector<Listed>;

// In one run, because nvdisasm takes long to start. Branches' targets count from each kernel's own start.
std::vector<Listing> disassemble(const std::vector<Bytes>& kernels);

}  // namespace detshim::test
