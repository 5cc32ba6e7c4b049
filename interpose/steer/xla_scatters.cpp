#include "interpose/steer/xla_scatters.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <sstream>
#include <vector>

namespace detshim {
namespace {

// The start of `%name = f32[8,3]{1,0} opcode(operands), attributes`.
struct Printed {
  std::string name;
  std::string type;
  double elements = 1;
  std::string opcode;
  std::string operands;
};

// Nothing for a tuple, or a shape with no bound.
std::optional<Printed> read_instruction(const std::string& line) {
  Printed printed;
  std::istringstream words(line);
  std::string equals;
  std::string shape;
  if (words >> printed.name && printed.name == "ROOT") words >> printed.name;
  words >> equals >> shape >> std::ws;
  std::getline(words, printed.opcode, '(');
  std::getline(words, printed.operands, ')');
  const std::size_t open = shape.find('[');
  if (!words || equals != "=" || open == std::string::npos || shape.starts_with('(')) return std::nullopt;
  printed.type = shape.substr(0, open);
  for (const char* at = &shape[open + 1]; *at != ']';) {
    if (std::string_view(at).starts_with("<=")) at += 2;
    std::uint64_t length = 0;
    const auto [end, error] = std::from_chars(at, shape.data() + shape.size(), length);
    if (error != std::errc()) return std::nullopt;
    printed.elements *= static_cast<double>(length);
    at = *end == ',' ? end + 1 : end;
  }
  return printed;
}

// Some releases print each operand's shape before its name.
std::vector<std::string> names_in(std::string operands) {
  std::ranges::replace(operands, ',', ' ');
  std::vector<std::string> names;
  std::istringstream words(operands);
  for (std::string word; words >> word;) {
    if (word.starts_with('%')) names.push_back(word);
  }
  return names;
}

enum class Combiner : std::uint8_t { other, adds, assigns };

Combiner read_combiner(const std::string& text, const std::string& type) {
  std::istringstream lines(text);
  std::string line;
  std::getline(lines, line);
  std::array<std::string, 2> parameters;  // the old value and the update
  std::optional<Printed> root;
  while (std::getline(lines, line) && !line.starts_with('}')) {
    const auto printed = read_instruction(line);
    const bool is_root = line.starts_with("  ROOT ");
    if (!printed || printed->type != type || (printed->opcode != "parameter" && !is_root))
      return Combiner::other;
    if (printed->opcode == "parameter") parameters.at(printed->operands == "0" ? 0 : 1) = printed->name;
    if (is_root) root = printed;
  }
  if (!root) return Combiner::other;
  if (root->name == parameters[1]) return Combiner::assigns;
  const std::vector<std::string> operands = names_in(root->operands);
  const bool adds = root->opcode == "add"
                        ? std::ranges::is_permutation(operands, parameters)
                        : root->opcode == "subtract" && std::ranges::equal(operands, parameters);
  return adds ? Combiner::adds : Combiner::other;
}

bool is_among(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, type) > 0;
}

}  // namespace

bool suits_rewriter(const ScatterText& text, PlainSums plain) {
  // An assignment's rank has 32 bits, for its thread and for that thread's turn.
  constexpr double kMostAssigned = 1 << 28;
  const auto scatter = read_instruction(text.scatter);
  const auto updates = read_instruction(text.updates);
  if (!scatter || !updates || scatter->opcode != "scatter") return false;
  const bool is_float = is_among(scatter->type, {"f16", "bf16", "f32", "f64", "c64"});
  const Combiner combiner = read_combiner(text.combiner, scatter->type);
  if (combiner != Combiner::assigns) {
    return combiner == Combiner::adds && is_float && (plain.bfloat16 || scatter->type != "bf16") &&
           (plain.complex || scatter->type != "c64");
  }
  return updates->elements <= kMostAssigned &&
         (is_float ||
          is_among(scatter->type, {"pred", "s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64"}));
}

}  // namespace detshim
