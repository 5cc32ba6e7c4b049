#include "tests/patcher/listing.h"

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

}  // namespace

Token::Token(std::string spelled)
    : text(std::move(spelled)),
      is_negated(text[0] == '-'),
      is_inverted(text[0] == '!' || text[0] == '~'),
      is_absolute(has("|")) {
  std::vector<std::string> parts = split(text, "[]+|!~");
  if (parts[0] == "desc") descriptor = number_of(parts[1]);
  if (parts[0] == "c") bank = std::stoi(parts[1], nullptr, 0);
  if (descriptor >= 0 || bank >= 0) parts.erase(parts.begin(), parts.begin() + 2);
  for (const std::string& part : parts) {
    const std::string name = part.substr(part[0] == '-' ? 1 : 0);
    if (number_of(name) >= 0) {
      registers.push_back(number_of(name));
    } else if (name == "PT" || name == "UPT") {
      integer = 1;
    } else if (name.starts_with("0x")) {
      integer = std::stoll(part, nullptr, 0);
      is_negated = false;
    } else {
      real = name == "QNAN" ? NAN : std::atof(name.c_str());  // NOLINT(*-number-conversion)
    }
  }
}

Listed::Listed(std::string spelled, sass::Word from) : text(std::move(spelled)), word(from) {
  const std::vector<std::string> words = split(text, " ,;");
  auto next = words.begin();
  if (next->starts_with('@')) guard = Token(next++->substr(1));
  modifiers = split(*next++, ".");
  name = modifiers[0];
  for (; next != words.end(); ++next) operands.emplace_back(*next);
}

std::vector<Listing> disassemble(const std::vector<Bytes>& kernels) {
  std::string all;
  for (const Bytes kernel : kernels) all += kernel;
  const TemporaryFolder folder;
  const Output output = run("nvdisasm --binary SM90 --no-dataflow " + folder.write("code", all));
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
