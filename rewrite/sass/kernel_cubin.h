// One kernel of a cubin, and a cubin of its own for it once it is patched.
#pragma once

#include <map>
#include <set>
#include <span>

#include "gpu_code/cubin_file.h"
#include "rewrite/sass/generation.h"

namespace detshim::sass {

// Constant banks.
inline constexpr int kParameterBank = 0;
inline constexpr int kCompilersBank = 2;
inline constexpr int kAddressBank = 4;

// What the driver puts into a word of the address bank.
struct Address {
  std::string_view symbol;
  std::size_t bytes;
  bool is_function;
  bool has_values;  // to start with
};

struct Patch {
  std::vector<Word> code;
  int registers;
  int stack_bytes;           // more than before
  std::size_t extra_bytes;   // of one more parameter
  std::map<int, int> moved;  // instructions, from their old places
  std::set<int> addresses;   // the words of the address bank that it still reads, by offset
};

// It refers to the cubin, and does not copy it. All of this throws Declined and ScanError.
class KernelCubin {
 public:
  KernelCubin(Bytes cubin, std::string_view kernel);

  [[nodiscard]] std::vector<Word> words() const;
  [[nodiscard]] Address address_at(int offset) const;
  // In the parameter bank.
  [[nodiscard]] int extra_offset() const;

  // With nothing of the other kernels, so that it loads quickly. `name` is the kernel's new one.
  [[nodiscard]] std::string with(const Patch& patch, std::string_view name) const;

  const Generation& generation;
  Bytes code;
  int registers = 0;
  int most_registers = kZeroRegister;  // with which every block that fits still does
  std::vector<ParameterPlace> parameters;
  std::multimap<int, int> branch_targets;  // of its indirect branches, as instructions

 private:
  class Writer;

  [[nodiscard]] Elf64_Sym symbol_at(std::size_t index) const;
  [[nodiscard]] std::size_t section_named(std::string_view name) const;      // 0 if there is none
  [[nodiscard]] std::string relocations_of(std::string_view section) const;  // their name
  [[nodiscard]] bool is_own(const Elf64_Shdr& section) const;
  void check_sections() const;
  void read_attributes();
  void read_addresses();
  void read_branch_targets(Bytes list);

  Cubin cubin_;
  std::string_view kernel_;
  std::size_t text_;  // these two are sections
  std::size_t symbols_;
  std::size_t symbol_ = 0;
  std::size_t parameter_bytes_ = 0;
  std::map<int, Elf64_Rela> addresses_;
};

}  // namespace detshim::sass
