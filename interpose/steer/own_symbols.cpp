#include "interpose/steer/own_symbols.h"

#include <algorithm>
#include <bit>

#include "gpu_code/elf_sections.h"
#include "gpu_code/mapped_file.h"

namespace detshim {
namespace {

// A library's addresses count from its first segment.
void search_file(Bytes file, const Module& module, std::span<const char* const> names,
                 std::span<void*> found) {
  const std::vector<Elf64_Shdr> sections = elf_sections(file);
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return;
  const Elf64_Shdr& strings = sections[table->sh_link];
  const Bytes text = slice(file, strings.sh_offset, strings.sh_size, "the symbols' names");
  const std::vector<std::string_view> wanted(names.begin(), names.end());
  for (std::size_t at = 0; at < table->sh_size; at += sizeof(Elf64_Sym)) {
    const auto symbol = read_at<Elf64_Sym>(file, table->sh_offset + at, "a symbol");
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= text.size()) continue;
    const Bytes rest = text.substr(symbol.st_name);
    const auto name = std::ranges::find(wanted, rest.substr(0, rest.find('\0')));
    if (name != wanted.end())
      found[name - wanted.begin()] = std::bit_cast<void*>(module.begin + symbol.st_value);
  }
}

void search_file_of(const Module& module, std::span<const char* const> names, std::span<void*> found) {
  try {
    search_file(MappedFile(module.path).bytes(), module, names, found);
  } catch (const std::runtime_error&) {
    std::ranges::fill(found, nullptr);
  }
}

}  // namespace

std::vector<void*> own_symbols(const Module& module, std::span<const char* const> names) {
  std::vector<void*> found;
  for (const char* name : names) found.push_back(module.find(name));
  const auto is_own = [&module](const void* address) { return module.contains(address); };
  if (!std::ranges::all_of(found, is_own)) search_file_of(module, names, found);
  return std::ranges::all_of(found, is_own) ? found : std::vector<void*>();
}

}  // namespace detshim
