#include "tests/patcher/listing.h"

#include "base/formatted.h"
#include "base/text.h"
#include "tests/support/process.h"

namespace detshim::test {
namespace {

// -1 if `name` is not that of a register.
int number_of(const std::string& name) {
  using namespace sass;
  for (const auto& [start, first] : {std::pair<std::string, int>("R", 0),
                                     {"UR", kFirstUniformRegister},
                                     {"P", kFirstPredicate},
                                     {"UP", kFirstUniformPredicate}}) {
    if (name.starts_with(start) && std::isdigit(name[start.size()]))
      return first + std::stoi(name.substr(start.size()));
  }
  return -1;
}

// Before sm_90, nvdisasm shows an access's descriptor only if this bit asks for it.
sass::Word with_descriptor_shown(sass::Word word) {
  using namespace sass;
  constexpr std::array kGlobal{kLd, kLdg, kSt, kStg, kAtom, kAtomg, kRed};
  const bool has_one = std::ranges::count(kGlobal, word.opcode()) > 0 && word.bits(91, 1) != 0;
  return has_one && !is_hopper() ? word.with(101, 1, 1) : word;
}

}  // namespace

const sass::Generation& tested_generation() {
  static const char* const named = std::getenv("TEST_ARCHITECTURE");
  return sass::generation_of(named ? std::stoi(named) : 90);
}

Token::Token(std::string spelled)
    : text(std::move(spelled)),
      is_negated(text[0] == '-'),
      is_inverted(text[0] == '!' || text[0] == '~'),
      is_absolute(has("|")) {
  std::vector<std::string> parts = split(text, "[]+|!~");
  if (parts[0] == "desc") descriptor = number_of(parts[1]);
  if (has("[") && has(".X")) scale = std::stoi(text.substr(text.find(".X") + 2));
  if (parts[0] == "c" || parts[0] == "-c") bank = std::stoi(parts[1], nullptr, 0);
  if (descriptor >= 0 || bank >= 0) parts.erase(parts.begin(), parts.begin() + 2);
  for (const std::string& part : parts) {
    const std::string name = part.substr(part[0] == '-' ? 1 : 0);
    if (number_of(name) >= 0) {
      registers.push_back(number_of(name));
    } else if (name == "PT" || name == "UPT") {
      integer = 1;
    } else if (name.starts_with("0x")) {
      integer = std::stoll(part, nullptr, 0);
      is_negated = is_negated && bank >= 0;
    } else {
      real = name == "QNAN" ? NAN : std::atof(name.c_str());  // NOLINT(*-number-conversion)
    }
  }
}

Listed::Listed(std::string spelled, sass::Word from) : text(std::move(spelled)), word(from) {
  const std::vector<std::string> words = split(replaced(text, "] [", "]["), " ,;");
  auto next = words.begin();
  if (next->starts_with('@')) guard = Token(next++->substr(1));
  modifiers = split(*next++, ".");
  name = modifiers[0];
  for (; next != words.end(); ++next) operands.emplace_back(*next);
}

std::vector<Listing> disassemble(const std::vector<Bytes>& kernels) {
  std::string all;
  for (const Bytes kernel : kernels) {
    for (std::size_t index = 0; index < kernel.size() / sizeof(sass::Word); ++index) {
      const sass::Word word = with_descriptor_shown(sass::word_at(kernel, index));
      all.append(reinterpret_cast<const char*>(&word), sizeof(word));
    }
  }
  const TemporaryFolder folder;
  const Output output = run(formatted("nvdisasm --binary SM{} --no-dataflow {}",
                                      tested_generation().architecture, folder.write("code", all)));
  if (output.status != 0) throw std::runtime_error(output.err);
  std::vector<std::string> lines = split(output.out, "\n");
  std::erase_if(lines, [](const std::string& line) { return !has(line, "*/"); });
  std::vector<Listing> listings;
  std::size_t first = 0;
  for (const Bytes kernel : kernels) {
    Listing& listing = listings.emplace_back();
    for (std::size_t index = 0; index < kernel.size() / sizeof(sass::Word); ++index) {
      const std::string& line = lines.at(first + index);
      Listed& listed = listing.emplace_back(line.substr(line.find_first_not_of(' ', line.find("*/") + 2)),
                                            sass::word_at(kernel, index));
      for (const char* jumps : {"BRA", "BRX", "CALL", "RET"}) {
        if (listed.name == jumps)
          listed.operands.back().integer -= static_cast<std::int64_t>(first * sizeof(sass::Word));
      }
    }
    first += listing.size();
  }
  return listings;
}

}  // namespace detshim::test
