// The section table of a 64-bit ELF file: a cubin, or a host's library.
#pragma once

#include <elf.h>

#include <cstring>
#include <vector>

#include "gpu_code/bytes.h"

namespace detshim {

// Throws ScanError.
inline std::vector<Elf64_Shdr> elf_sections(Bytes file) {
  const auto header = read_at<Elf64_Ehdr>(file, 0, "the ELF header");
  // With very many sections, their number moves into the first one's header.
  const auto first = read_at<Elf64_Shdr>(file, header.e_shoff, "the section table");
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : first.sh_size & UINT32_MAX;
  const Bytes table = slice(file, header.e_shoff, count * sizeof(Elf64_Shdr), "the section table");
  std::vector<Elf64_Shdr> sections(count);
  if (count > 0) std::memcpy(sections.data(), table.data(), table.size());
  return sections;
}

}  // namespace detshim
