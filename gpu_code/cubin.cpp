#include "gpu_code/cubin.h"

#include <elf.h>

#include <algorithm>

#include "gpu_code/arrival_order.h"
#include "gpu_code/cubin_file.h"
#include "gpu_code/machine_code.h"

namespace detshim {
namespace {

constexpr std::uint8_t kEntryPoint = 0x10;  // in a symbol's st_other

// What follows `prefix`, or nothing.
std::string_view after(std::string_view prefix, std::string_view name) {
  return name.starts_with(prefix) ? name.substr(prefix.size()) : std::string_view();
}

void mark_kernels(const Cubin& cubin, const Elf64_Shdr& table, Functions& functions) {
  for (std::size_t index = 0; index * sizeof(Elf64_Sym) < table.sh_size; ++index) {
    const Elf64_Sym symbol = cubin.symbol(table, index);
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !(symbol.st_other & kEntryPoint)) continue;
    const auto function = functions.find(cubin.text(table.sh_link, symbol.st_name));
    if (function != functions.end()) function->second.is_kernel = true;
  }
}

// Separately compiled functions have sections of their own, and a call to one is a relocation.
void add_callees(const Cubin& cubin, const Elf64_Shdr& table, Functions& functions) {
  const auto caller = functions.find(after(".text.", cubin.name(cubin.section(table.sh_info))));
  if (caller == functions.end()) return;
  const Elf64_Shdr& symbols = cubin.section(table.sh_link);
  const Bytes relocations = cubin.content(table);
  const std::size_t step = table.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
  for (std::size_t at = 0; at < relocations.size(); at += step) {
    const std::size_t index = ELF64_R_SYM(read_at<Elf64_Rel>(relocations, at, "a relocation").r_info);
    const Elf64_Sym symbol = cubin.symbol(symbols, index);
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
      caller->second.callees.push_back(cubin.text(symbols.sh_link, symbol.st_name));
    }
  }
}

}  // namespace

bool is_cubin(Bytes bytes) {
  return bytes.starts_with(ELFMAG "\2") && bytes.size() >= offsetof(Elf64_Ehdr, e_version) &&
         read_at<Elf64_Half>(bytes, offsetof(Elf64_Ehdr, e_machine), "the ELF header") == EM_CUDA;
}

std::size_t cubin_size(Bytes bytes) {
  const Cubin cubin(bytes);
  std::size_t size = cubin.table_end();
  for (const Elf64_Shdr& section : cubin.sections) {
    // The other types include memory that has a size but no bytes in the file.
    const bool is_read = (section.sh_type >= SHT_PROGBITS && section.sh_type <= SHT_RELA) ||
                         section.sh_type == SHT_REL || section.sh_type == SHT_LOPROC;
    if (is_read) size = std::max(size, section.sh_offset + cubin.content(section).size());
  }
  return size;
}

std::vector<std::string> ptx_in_cubin(Bytes bytes) {
  const Cubin cubin(bytes);
  std::vector<std::string> texts;
  std::size_t total = 0;
  for (const Elf64_Shdr& section : cubin.sections) {
    if (section.sh_type != SHT_PROGBITS || !cubin.name(section).starts_with(".nv_debug_ptx_txt")) continue;
    std::ranges::replace(texts.emplace_back(cubin.content(section)), '\0', '\n');
    total += section.sh_size;
    if (total > bytes.size()) throw ScanError("it is corrupt: its sections overlap");
  }
  return texts;
}

std::vector<std::string> variables_in_cubin(Bytes bytes) {
  const Cubin cubin(bytes);
  std::vector<std::string> names;
  const auto table = std::ranges::find(cubin.sections, SHT_SYMTAB, &Elf64_Shdr::sh_type);
  for (std::size_t index = 0; table != cubin.sections.end() && index * sizeof(Elf64_Sym) < table->sh_size;
       ++index) {
    const Elf64_Sym symbol = cubin.symbol(*table, index);
    if (symbol.st_size > 0 && symbol.st_shndx < cubin.sections.size() &&
        cubin.name(cubin.section(symbol.st_shndx)).starts_with(".nv.global"))
      names.emplace_back(cubin.text(table->sh_link, symbol.st_name));
  }
  return names;
}

void scan_cubin(Bytes bytes, const KernelVisitor& visit) {
  const Cubin cubin(bytes);
  Functions functions;
  // Sections that overlap could make a small file take for ever.
  std::size_t budget = 2 * bytes.size();
  const auto spend = [&](const Elf64_Shdr& section) {
    if (cubin.content(section).size() > budget) throw ScanError("it is corrupt: its sections overlap");
    budget -= section.sh_size;
    return section;
  };
  for (const Elf64_Shdr& section : cubin.sections) {
    if (section.sh_type != SHT_PROGBITS || !(section.sh_flags & SHF_EXECINSTR)) continue;
    const std::string_view name = after(".text.", cubin.name(section));
    if (name.empty()) continue;
    Function& function = functions[name];
    function.looks_back = may_look_back_over_floats(name);
    function.code = cubin.content(spend(section));
    scan_machine_code(function.code, cubin.architecture(), function);
  }
  for (const Elf64_Shdr& section : cubin.sections) {
    if (section.sh_type == SHT_SYMTAB) mark_kernels(cubin, spend(section), functions);
    if (section.sh_type == SHT_REL || section.sh_type == SHT_RELA)
      add_callees(cubin, spend(section), functions);
    if (section.sh_type != SHT_LOPROC) continue;
    const auto function = functions.find(after(".nv.info.", cubin.name(section)));
    if (function == functions.end()) continue;
    for (const ParameterPlace parameter : parameters_in(cubin.content(spend(section))))
      function->second.parameter_sizes.push_back(parameter.size);
  }
  visit_kernels(std::move(functions), visit);
}

}  // namespace detshim
