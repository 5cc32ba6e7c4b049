#include "rewrite/sass/kernel_cubin.h"

#include <set>

#include "base/declined.h"
#include "base/formatted.h"
#include "rewrite/launch/registers.h"

namespace detshim::sass {
namespace {

enum AttributeId : std::uint8_t {
  kMostThreads = 0x05,
  kParametersPlace = 0x0a,
  kExterns = 0x0f,
  kRequiredThreads = 0x10,
  kFrameSize = 0x11,
  kLeastStack = 0x12,
  kParametersSize = 0x19,
  kMostRegisters = 0x1b,
  kMostStack = 0x23,
  kRegisterCount = 0x2f,
  kBranchTargets = 0x34,
};

// These name no instruction that a patch moves: exits, calls, barriers, votes, spills, and plain facts.
constexpr std::array kUntouched{0x04, 0x17, 0x1c, 0x1d, 0x1e, 0x28, 0x29, 0x31, 0x34, 0x35,
                                0x36, 0x37, 0x46, 0x4a, 0x4c, 0x50, 0x55, 0x5f, 0x66, 0x6b};
// These list loads and atomics, with so many words for each. The first is its offset.
constexpr std::array<std::pair<int, std::size_t>, 3> kLists{{{0x27, 1}, {0x2e, 2}, {0x44, 2}}};
// Those of the whole cubin.
constexpr std::array kOfFunctions{kFrameSize, kLeastStack, kMostStack, kRegisterCount};

constexpr std::array kOwnSections{".nv.info.", ".nv.shared.", ".nv.constant0.", ".nv.constant2."};
constexpr std::array kCommonSections{"",
                                     ".shstrtab",
                                     ".strtab",
                                     ".symtab",
                                     ".note.nv.tkinfo",
                                     ".note.nv.cuinfo",
                                     ".note.nv.cuver",
                                     ".nv.info",
                                     ".nv.compat",
                                     ".nv.callgraph",
                                     ".nv.rel.action",
                                     ".nv.shared.reserved.0"};
constexpr char kAddresses[] = ".nv.constant4";
constexpr char kTables[] = ".nv.global.init";

constexpr int kMostBlockThreads = 1024;
constexpr std::uint32_t kUnknownStack = ~0U;
constexpr int kRegistersShift = 24;
constexpr int kWholeAddress = 2;  // a relocation's type
constexpr std::size_t kMostParameterBytes = 4096;

template <class T>
std::vector<T> array_in(Bytes bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = read_at<T>(bytes, i * sizeof(T), "a table");
  return values;
}

template <class T>
void append(std::string& to, const T& value) {
  to.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  std::string bytes;
  for (const T& value : values) append(bytes, value);
  return bytes;
}

std::size_t aligned(std::size_t size, std::size_t alignment) {
  return alignment == 0 ? size : round_up(size, alignment);
}

Declined unknown_attribute(int id) {
  return Declined{formatted("it has an attribute that detshim does not know, {:#x}", id)};
}

std::int64_t threads_in(std::span<const std::uint32_t> block) {
  std::int64_t threads = 1;
  for (const std::uint32_t size : block) threads = std::min<std::int64_t>(threads * size, kMostBlockThreads);
  return threads;
}

}  // namespace

KernelCubin::KernelCubin(Bytes cubin, std::string_view kernel)
    : generation(generation_of(Cubin(cubin).architecture())),
      cubin_(cubin),
      kernel_(kernel),
      text_(section_named(formatted(".text.{}", kernel))),
      symbols_(section_named(".symtab")) {
  if (text_ == 0 || cubin_.header().e_type != ET_EXEC || cubin_.header().e_shnum == 0)
    throw Declined("its machine code is not at hand");
  code = cubin_.content(cubin_.section(text_));
  symbol_ = cubin_.section(text_).sh_info;
  if (generation.counts_registers_in_section) symbol_ %= 1 << kRegistersShift;
  check_sections();
  read_attributes();
  read_addresses();
}

std::string KernelCubin::relocations_of(std::string_view section) const {
  return std::string(generation.has_addends ? ".rela" : ".rel").append(section);
}

void KernelCubin::read_addresses() {
  const Bytes table = cubin_.content(cubin_.section(section_named(relocations_of(kAddresses))));
  if (generation.has_addends) {
    for (const auto& relocation : array_in<Elf64_Rela>(table))
      addresses_[static_cast<int>(relocation.r_offset)] = relocation;
    return;
  }
  const Bytes bank = cubin_.content(cubin_.section(section_named(kAddresses)));
  for (const auto [offset, info] : array_in<Elf64_Rel>(table))
    addresses_[static_cast<int>(offset)] = {offset, info, read_at<Elf64_Sxword>(bank, offset, "an address")};
}

Elf64_Sym KernelCubin::symbol_at(std::size_t index) const {
  return cubin_.symbol(cubin_.section(symbols_), index);
}

std::size_t KernelCubin::section_named(std::string_view name) const {
  const auto found =
      std::ranges::find_if(cubin_.sections, [&](const auto& one) { return cubin_.name(one) == name; });
  return found == cubin_.sections.end() ? 0 : found - cubin_.sections.begin();
}

bool KernelCubin::is_own(const Elf64_Shdr& section) const {
  return (section.sh_flags & SHF_INFO_LINK) != 0 && section.sh_info == text_;
}

void KernelCubin::check_sections() const {
  for (const Elf64_Shdr& section : cubin_.sections) {
    const bool is_relocation = section.sh_type == SHT_REL || section.sh_type == SHT_RELA;
    if (is_relocation && section.sh_size > 0 &&
        (section.sh_info == text_ || is_own(cubin_.section(section.sh_info))))
      throw Declined("the driver writes addresses into its code");
    const auto is_known = [&](const char* start) { return cubin_.name(section).starts_with(start); };
    if (!is_relocation && is_own(section) && std::ranges::none_of(kOwnSections, is_known))
      throw Declined("it has a section that detshim does not know");
  }
}

void KernelCubin::read_attributes() {
  const auto content_of = [this](const std::string& name) {
    return cubin_.content(cubin_.section(section_named(name)));
  };
  for_each_attribute(content_of(".nv.info"), [this](const Attribute& attribute) {
    if (std::ranges::count(kOfFunctions, attribute.header.id) == 0)
      throw unknown_attribute(attribute.header.id);
    if (attribute.header.id == kRegisterCount &&
        read_at<std::uint32_t>(attribute.payload, 0, "a symbol") == symbol_)
      registers = read_at<std::uint8_t>(attribute.payload, 4, "a count of registers");
  });
  const Bytes info = content_of(formatted(".nv.info.{}", kernel_));
  parameters = parameters_in(info);
  int offset = 0;
  std::int64_t threads = kMostBlockThreads;
  for_each_attribute(info, [&](const Attribute& attribute) {
    if (attribute.header.id == kMostThreads || attribute.header.id == kRequiredThreads)
      threads = threads_in(array_in<std::uint32_t>(attribute.payload));
    if (attribute.header.id == kBranchTargets) read_branch_targets(attribute.payload);
    if (attribute.header.id != kParametersPlace) return;
    offset = read_at<std::uint16_t>(attribute.payload, 4, "the parameters' place");
    parameter_bytes_ = read_at<std::uint16_t>(attribute.payload, 6, "the parameters' place");
  });
  if (registers == 0 || offset != generation.parameters_offset ||
      content_of(formatted(".nv.constant0.{}", kernel_)).size() != offset + parameter_bytes_)
    throw Declined("it has no parameters, or they are laid out in a way that detshim does not know");
  const std::int64_t warps =
      std::min<std::int64_t>(ceil_div(threads, kWarp), rewriter::warps_that_fit(registers));
  while (rewriter::warps_that_fit(most_registers) < warps) --most_registers;
}

void KernelCubin::read_branch_targets(Bytes list) {
  struct Branch {
    std::uint32_t offset, unused, targets;
  };
  for (std::size_t at = 0; at < list.size();) {
    const auto branch = read_at<Branch>(list, at, "a branch");
    const Bytes targets =
        slice(list, at + sizeof(branch), sizeof(std::uint32_t) * branch.targets, "a branch");
    for (const auto target : array_in<std::uint32_t>(targets))
      branch_targets.emplace(branch.offset / sizeof(Word), target / sizeof(Word));
    at += sizeof(branch) + targets.size();
  }
}

std::vector<Word> KernelCubin::words() const { return array_in<Word>(code); }

Address KernelCubin::address_at(int offset) const {
  const auto found = addresses_.find(offset);
  if (found == addresses_.end() || ELF64_R_TYPE(found->second.r_info) != kWholeAddress ||
      found->second.r_addend != 0)
    throw Declined("it has a relocation that detshim does not know");
  const Elf64_Sym symbol = symbol_at(ELF64_R_SYM(found->second.r_info));
  const bool is_function = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
  if (is_function != (symbol.st_shndx == SHN_UNDEF)) throw Declined("it takes the address of a function");
  return {cubin_.text(cubin_.section(symbols_).sh_link, symbol.st_name), symbol.st_size, is_function,
          cubin_.name(cubin_.section(symbol.st_shndx)) == kTables};
}

int KernelCubin::extra_offset() const {
  return generation.parameters_offset + static_cast<int>(aligned(parameter_bytes_, 8));
}

// Sections and symbols keep their order, and get new numbers.
class KernelCubin::Writer {
 public:
  Writer(const KernelCubin& from, const Patch& patch, std::string_view name)
      : from_(from),
        cubin_(from.cubin_),
        generation_(from.generation),
        patch_(patch),
        name_(name),
        all_bytes_(from.extra_offset() - generation_.parameters_offset + patch.extra_bytes) {
    if (all_bytes_ > kMostParameterBytes) throw Declined("it has no room for one more parameter");
    choose_sections();
    choose_symbols();
  }

  std::string whole() {
    std::vector<Elf64_Shdr> headers;
    std::vector<std::string> contents;
    const std::string symbols = symbol_table();
    for (const auto& [index, number] : sections_) {
      const Elf64_Shdr& old = cubin_.section(index);
      Elf64_Shdr& header = headers.emplace_back(old);
      header.sh_name = add_name(cubin_.name(old), section_names_);
      header.sh_link = section_number(old.sh_link);
      if (old.sh_flags & SHF_INFO_LINK) header.sh_info = section_number(old.sh_info);
      if (index == from_.text_) {
        const std::uint32_t registers = generation_.counts_registers_in_section ? patch_.registers : 0;
        header.sh_info = registers << kRegistersShift | symbols_.at(from_.symbol_);
      }
      // The first symbol that is not local.
      if (index == from_.symbols_)
        header.sh_info = std::distance(symbols_.begin(), symbols_.lower_bound(old.sh_info));
      contents.push_back(index == from_.symbols_ ? symbols : content_of(old));
    }
    contents[section_number(cubin_.header().e_shstrndx)] = section_names_;
    contents[section_number(cubin_.section(from_.symbols_).sh_link)] = symbol_names_;
    return laid_out(headers, contents);
  }

 private:
  void choose_sections() {
    std::set<std::string_view> wanted(kCommonSections.begin(), kCommonSections.end());
    for (const int offset : patch_.addresses) {
      wanted.insert({kAddresses, address_relocations_});
      if (from_.address_at(offset).has_values) wanted.insert(kTables);
    }
    for (const char* relocations : {".rel.nv.global.init", ".rela.nv.global.init"}) {
      if (wanted.contains(kTables) && cubin_.section(from_.section_named(relocations)).sh_size > 0)
        throw Declined("its tables may hold addresses");
    }
    for (std::size_t index = 0; index < cubin_.sections.size(); ++index) {
      const Elf64_Shdr& section = cubin_.sections[index];
      if (index == from_.text_ ||
          (from_.is_own(section) && section.sh_type != SHT_RELA && section.sh_type != SHT_REL) ||
          wanted.contains(cubin_.name(section)))
        sections_.emplace(index, sections_.size());
    }
  }

  void choose_symbols() {
    std::set<std::size_t> used{from_.symbol_};
    for (const int offset : patch_.addresses) used.insert(ELF64_R_SYM(from_.addresses_.at(offset).r_info));
    const std::size_t tables = from_.section_named(kTables);
    for (std::size_t index = 0; index < cubin_.section(from_.symbols_).sh_size / sizeof(Elf64_Sym); ++index) {
      const Elf64_Sym symbol = from_.symbol_at(index);
      const int type = ELF64_ST_TYPE(symbol.st_info);
      const bool is_on_demand =
          symbol.st_shndx == SHN_UNDEF ? type == STT_FUNC : symbol.st_shndx == tables && type != STT_SECTION;
      if (sections_.contains(symbol.st_shndx) && (!is_on_demand || used.contains(index)))
        symbols_.emplace(index, symbols_.size());
    }
    if (!std::ranges::all_of(used, [this](std::size_t index) { return symbols_.contains(index); }))
      throw Declined("it uses a symbol of a kind that detshim does not know");
  }

  [[nodiscard]] std::uint32_t section_number(std::size_t old) const {
    if (!sections_.contains(old)) throw Declined("it needs a section that detshim does not know");
    return sections_.at(old);
  }

  // The kernel's name also ends those of its sections, after a dot.
  std::uint32_t add_name(std::string_view name, std::string& table) const {
    if (name.empty()) return 0;
    const auto at = static_cast<std::uint32_t>(table.size());
    const std::string_view start = name.substr(0, name.size() - std::min(name.size(), from_.kernel_.size()));
    const auto is_own = [start](const char* own) { return start == own; };
    const bool is_renamed = name.ends_with(from_.kernel_) &&
                            (start.empty() || start == ".text." || std::ranges::any_of(kOwnSections, is_own));
    (is_renamed ? table.append(start).append(name_) : table.append(name)).push_back('\0');
    return at;
  }

  std::string symbol_table() {
    std::string table;
    for (const auto& [index, number] : symbols_) {
      Elf64_Sym symbol = from_.symbol_at(index);
      symbol.st_name =
          add_name(cubin_.text(cubin_.section(from_.symbols_).sh_link, symbol.st_name), symbol_names_);
      symbol.st_shndx = section_number(symbol.st_shndx);
      if (index == from_.symbol_) symbol.st_size = patch_.code.size() * sizeof(Word);
      append(table, symbol);
    }
    return table;
  }

  [[nodiscard]] std::string content_of(const Elf64_Shdr& section) const {
    if (section.sh_type == SHT_NOBITS) return "";
    const std::string_view name = cubin_.name(section);
    const Bytes old = cubin_.content(section);
    if (name.starts_with(".text.")) return bytes_of(patch_.code);
    if (name.starts_with(".nv.constant0."))
      return std::string(old).append(generation_.parameters_offset + all_bytes_ - old.size(), '\0');
    if (name == ".nv.info") return common_attributes(old);
    if (name.starts_with(".nv.info.")) return own_attributes(old);
    if (name == ".nv.callgraph") return calls(old);
    if (name != address_relocations_) return std::string(old);
    std::string relocations;
    for (const int offset : patch_.addresses) {
      Elf64_Rela relocation = from_.addresses_.at(offset);
      relocation.r_info = ELF64_R_INFO(symbols_.at(ELF64_R_SYM(relocation.r_info)), kWholeAddress);
      generation_.has_addends ? append(relocations, relocation)
                              : append(relocations, Elf64_Rel{relocation.r_offset, relocation.r_info});
    }
    return relocations;
  }

  // Pairs of a caller and a callee. A negative number starts a list.
  [[nodiscard]] std::string calls(Bytes old) const {
    std::string graph;
    for (const auto [caller, callee] : array_in<std::array<std::int32_t, 2>>(old)) {
      if (!symbols_.contains(caller) || (callee >= 0 && !symbols_.contains(callee))) continue;
      append(graph, symbols_.at(caller));
      append(graph, callee < 0 ? callee : symbols_.at(callee));
    }
    return graph;
  }

  static void add(std::string& info, Attribute::Header header, const std::vector<std::uint32_t>& words) {
    if (header.format == Attribute::kWithPayload) header.value = words.size() * sizeof(std::uint32_t);
    append(info, header);
    info += bytes_of(words);
  }

  [[nodiscard]] std::string common_attributes(Bytes old) const {
    std::string info;
    for_each_attribute(old, [&](const Attribute& attribute) {
      const auto [function, value] =
          read_at<std::array<std::uint32_t, 2>>(attribute.payload, 0, "an attribute");
      if (!symbols_.contains(function)) return;
      std::uint32_t changed = attribute.header.id == kRegisterCount ? patch_.registers : value;
      if (attribute.header.id != kRegisterCount && function == from_.symbol_ && patch_.stack_bytes > 0) {
        if (value == kUnknownStack)
          throw Declined("it has no registers to spare, and a stack of unknown size");
        changed += patch_.stack_bytes;
      }
      add(info, attribute.header, {symbols_.at(function), changed});
    });
    return info;
  }

  [[nodiscard]] std::string own_attributes(Bytes old) const {
    std::string info;
    bool has_extra = false;
    for_each_attribute(old, [&](Attribute attribute) {
      auto& [header, payload] = attribute;
      auto words = array_in<std::uint32_t>(payload);
      // The last parameter comes first.
      if (header.id == Attribute::kSmallParameter && !std::exchange(has_extra, true))
        add(info, header, extra_parameter());
      change(header, words);
      if (header.id != kExterns || !words.empty()) add(info, header, words);
    });
    return info;
  }

  [[nodiscard]] std::vector<std::uint32_t> extra_parameter() const {
    constexpr std::uint32_t kInConstantBank = 0x1f000;
    const auto offset = static_cast<std::uint32_t>(from_.extra_offset() - generation_.parameters_offset);
    return {0, static_cast<std::uint32_t>(from_.parameters.size()) | offset << 16,
            static_cast<std::uint32_t>(patch_.extra_bytes) << 18 | kInConstantBank};
  }

  void change(Attribute::Header& header, std::vector<std::uint32_t>& words) const {
    switch (header.id) {
      case kMostThreads:
      case kRequiredThreads: return;
      case kMostRegisters: header.value = std::max<int>(header.value, patch_.registers); return;
      case kParametersSize: header.value = all_bytes_; return;
      case kParametersPlace:
        if (words.empty() || !symbols_.contains(words[0])) throw unknown_attribute(header.id);
        words = {symbols_.at(words[0]),
                 static_cast<std::uint32_t>(all_bytes_ << 16 | generation_.parameters_offset)};
        return;
      case kExterns:
        std::erase_if(words, [this](std::uint32_t symbol) { return !symbols_.contains(symbol); });
        for (std::uint32_t& symbol : words) symbol = symbols_.at(symbol);
        return;
      default: break;
    }
    const auto* list = std::ranges::find(kLists, header.id, &std::pair<int, std::size_t>::first);
    if (list == kLists.end() && std::ranges::count(kUntouched, header.id) == 0)
      throw unknown_attribute(header.id);
    for (std::size_t at = 0; list != kLists.end() && at < words.size(); at += list->second) {
      const auto moved = patch_.moved.find(static_cast<int>(words[at] / sizeof(Word)));
      if (moved != patch_.moved.end()) words[at] = moved->second * sizeof(Word);
    }
  }

  // As the assembler does it: a segment for each run of sections with the same rights, and the table's own.
  [[nodiscard]] std::vector<Elf64_Phdr> segments_of(const std::vector<Elf64_Shdr>& headers,
                                                    std::size_t table) const {
    const Elf64_Word constant = generation_.loads_constants_as_code ? PF_R | PF_X : PF_R;
    std::vector<Elf64_Phdr> segments{{PT_PHDR, constant, table, 0, 0, 0, 0, 8},
                                     {PT_LOAD, constant, table, 0, 0, 0, 0, 8}};
    for (const Elf64_Shdr& header : headers) {
      if (!(header.sh_flags & SHF_ALLOC)) continue;
      const Elf64_Word rights = (header.sh_flags & SHF_WRITE ? PF_R | PF_W : constant) |
                                (header.sh_flags & SHF_EXECINSTR ? PF_X : 0);
      if (segments.size() == 2 || segments.back().p_flags != rights)
        segments.push_back({PT_LOAD, rights, header.sh_offset, 0, 0, 0, 0, 8});
      Elf64_Phdr& segment = segments.back();
      segment.p_filesz =
          header.sh_offset + (header.sh_type == SHT_NOBITS ? 0 : header.sh_size) - segment.p_offset;
      segment.p_memsz =
          std::max(segment.p_filesz, aligned(segment.p_memsz, header.sh_addralign) + header.sh_size);
    }
    for (Elf64_Phdr& own : std::span(segments).first(2))
      own.p_filesz = own.p_memsz = segments.size() * sizeof(Elf64_Phdr);
    if (generation_.loads_constants_as_code)
      std::rotate(segments.begin() + 1, segments.begin() + 2, segments.end());
    return segments;
  }

  [[nodiscard]] std::string laid_out(std::vector<Elf64_Shdr>& headers,
                                     const std::vector<std::string>& contents) const {
    constexpr std::size_t kWidestAlignment = 4096;
    Elf64_Ehdr header = cubin_.header();
    std::string file(sizeof(header), '\0');
    for (std::size_t i = 1; i < headers.size(); ++i) {
      file.resize(aligned(file.size(), std::min(headers[i].sh_addralign, kWidestAlignment)));
      headers[i].sh_offset = file.size();
      if (headers[i].sh_type != SHT_NOBITS) headers[i].sh_size = contents[i].size();
      file += contents[i];
    }
    file.resize(aligned(file.size(), 8));
    header.e_shoff = file.size();
    header.e_shnum = headers.size();
    header.e_shstrndx = section_number(header.e_shstrndx);
    // From this version on, the top byte is the section of the note that names the target.
    if (header.e_ident[EI_ABIVERSION] >= 8)
      header.e_flags = section_number(header.e_flags >> 24) << 24 | (header.e_flags & 0xffffff);
    file += bytes_of(headers);
    const std::vector<Elf64_Phdr> segments = segments_of(headers, file.size());
    header.e_phoff = file.size();
    header.e_phnum = segments.size();
    std::memcpy(file.data(), &header, sizeof(header));
    return file + bytes_of(segments);
  }

  const KernelCubin& from_;
  const Cubin& cubin_;
  const Generation& generation_;
  const std::string address_relocations_ = from_.relocations_of(kAddresses);
  const Patch& patch_;
  std::string_view name_;
  std::size_t all_bytes_;                          // of the parameters
  std::map<std::size_t, std::uint32_t> sections_;  // the new numbers of those that are kept
  std::map<std::size_t, std::uint32_t> symbols_;
  std::string section_names_{'\0'};
  std::string symbol_names_{'\0'};
};

std::string KernelCubin::with(const Patch& patch, std::string_view name) const {
  return Writer(*this, patch, name).whole();
}

}  // namespace detshim::sass
