// The sections and attributes of a cubin. All of this throws ScanError.
#pragma once

#include "gpu_code/elf_sections.h"

namespace detshim {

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
  [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }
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

  [[nodiscard]] Elf64_Sym symbol(const Elf64_Shdr& table, std::size_t index) const {
    return read_at<Elf64_Sym>(content(table), index * sizeof(Elf64_Sym), "a symbol");
  }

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

// A .nv.info section is a run of these.
struct Attribute {
  static constexpr std::uint8_t kWithPayload = 4;
  static constexpr std::uint8_t kSmallParameter = 0x17;
  static constexpr std::uint8_t kLargeParameter = 0x45;

  struct Header {
    std::uint8_t format, id;
    std::uint16_t value;  // or the payload's length
  };
  struct Parameter {
    std::uint32_t index;
    std::uint16_t ordinal, offset;
    std::uint32_t size;
  };

  Header header;
  Bytes payload;
};

template <class Visit>
void for_each_attribute(Bytes info, const Visit& visit) {
  for (std::size_t at = 0; at < info.size();) {
    const auto header = read_at<Attribute::Header>(info, at, "an attribute");
    at += sizeof(header);
    const Bytes payload =
        slice(info, at, header.format == Attribute::kWithPayload ? header.value : 0, "an attribute");
    at += payload.size();
    visit(Attribute{header, payload});
  }
}

struct ParameterPlace {
  std::size_t offset;
  std::size_t size;
};

// From a kernel's .nv.info, in order.
std::vector<ParameterPlace> parameters_in(Bytes info);

}  // namespace detshim
