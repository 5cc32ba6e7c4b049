#include "gpu_code/cubin.h"

#include <elf.h>

#include <algorithm>

#include "gpu_code/arrival_order.h"
#include "gpu_code/elf_sections.h"
#include "gpu_code/machine_code.h"

namespace detshim {
namespace {

constexpr std::uint8_t kEntryPoint = 0x10;  // in a symbol's st_other

class Cubin {
 public:
  explicit Cubin(Bytes bytes)
      : sections(elf_sections(bytes)),
        bytes_(bytes),
        header_(read_at<Elf64_Ehdr>(bytes, 0, "the ELF header")) {
    // With very many sections, the names' index moves into the first section's header.
    names_ = header_.e_shstrndx != SHN_XINDEX ? header_.e_shstrndx : section(0).sh_link;
  }

  [[nodiscard]] int architecture() const {
    return static_cast<int>(header_.e_flags >> (header_.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
  }
  [[nodiscard]] std::size_t table_end() const {
    return header_.e_shoff + sections.size() * sizeof(Elf64_Shdr);
  }
  [[nodiscard]] const Elf64_Shdr& section(std::size_t index) const {
    if (index >= sections.size()) throw ScanError("it is corrupt: it refers to a section that it lacks");
    return sections[index];
  }
  [[nodiscard]] Bytes content(const Elf64_Shdr& of) const {
    return slice(bytes_, of.sh_offset, of.sh_size, "a section");
  }
  [[nodiscard]] std::string_view name(const Elf64_Shdr& of) const { return text(names_, of.sh_name); }

  [[nodiscard]] std::string_view text(std::size_t table, std::size_t offset) const {
    const Bytes strings = content(section(table));
    slice(strings, offset, 1, "a name");
    const Bytes rest = strings.substr(offset, kLongestSymbol);
    const std::size_t length = rest.find('\0');
    if (length == Bytes::npos) throw ScanError("it is corrupt: a name is unterminated, or over 64 KiB");
    return rest.substr(0, length);
  }

  std::vector<Elf64_Shdr> sections;

 private:
  static constexpr std::size_t kLongestSymbol = 1 << 16;

  Bytes bytes_;
  Elf64_Ehdr header_;
  std::size_t names_;
};

// A kernel's .nv.info is a run of records: a format, an attribute, and a value or the length of what follows.
std::vector<std::size_t> parameter_sizes(Bytes info) {
  struct Record {
    std::uint8_t format, attribute;
    std::uint16_t value;
  };
  struct Parameter {
    std::uint32_t index;
    std::uint16_t ordinal, offset;
    std::uint32_t size;
  };
  constexpr std::uint8_t kWithPayload = 4;
  constexpr std::uint8_t kSmallParameter = 0x17;
  constexpr std::uint8_t kLargeParameter = 0x45;
  std::map<int, std::size_t> by_ordinal;
  for (std::size_t at = 0; at < info.size();) {
    const auto record = read_at<Record>(info, at, "an attribute");
    at += sizeof(Record);
    if (record.attribute == kSmallParameter || record.attribute == kLargeParameter) {
      const auto parameter = read_at<Parameter>(info, at, "a parameter");
      by_ordinal[parameter.ordinal] =
          record.attribute == kSmallParameter ? parameter.size >> 18 : parameter.size & 0xffff;
    }
    if (record.format == kWithPayload) at += record.value;
  }
  std::vector<std::size_t> sizes;
  sizes.reserve(by_ordinal.size());
  for (const auto& [ordinal, size] : by_ordinal) sizes.push_back(size);
  return sizes;
}

// What follows `prefix`, or nothing.
std::string_view after(std::string_view prefix, std::string_view name) {
  return name.starts_with(prefix) ? name.substr(prefix.size()) : std::string_view();
}

void mark_kernels(const Cubin& cubin, const Elf64_Shdr& table, Functions& functions) {
  const Bytes symbols = cubin.content(table);
  for (std::size_t at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = read_at<Elf64_Sym>(symbols, at, "a symbol");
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
    const auto symbol = read_at<Elf64_Sym>(cubin.content(symbols), index * sizeof(Elf64_Sym), "a symbol");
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
  for (std::size_t at = 0; table != cubin.sections.end() && at < table->sh_size; at += sizeof(Elf64_Sym)) {
    const auto symbol = read_at<Elf64_Sym>(cubin.content(*table), at, "a symbol");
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
    if (function != functions.end())
      function->second.parameter_sizes = parameter_sizes(cubin.content(spend(section)));
  }
  visit_kernels(std::move(functions), visit);
}

}  // namespace detshim
