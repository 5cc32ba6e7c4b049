#include "interpose/steer/xla_scatters.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <set>
#include <sstream>
#include <vector>

#include "base/text.h"
#include "rewrite/accumulate/job.h"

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
std::vector<std::string> names_in(std::string_view operands) {
  std::vector<std::string> names = split(operands, ", ");
  std::erase_if(names, [](const std::string& word) { return !word.starts_with('%'); });
  return names;
}

// `lopsided` treats the old value and the update differently, and is none of the others.
enum class Combiner : std::uint8_t { other, adds, subtracts, assigns, lopsided };

Combiner read_combiner(const std::string& text) {
  std::istringstream lines(text);
  std::string line;
  std::getline(lines, line);
  std::array<std::string, 2> parameters;           // the old value and the update
  std::array<std::multiset<std::string>, 2> uses;  // of each, by opcode
  std::optional<Printed> root;
  int steps = 0;
  while (std::getline(lines, line) && !line.starts_with('}')) {
    const auto printed = read_instruction(line);
    if (!printed) return Combiner::other;
    if (line.starts_with("  ROOT ")) root = printed;
    if (printed->opcode == "parameter") {
      parameters.at(printed->operands == "0" ? 0 : 1) = printed->name;
      continue;
    }
    ++steps;
    for (const std::string& name : names_in(printed->operands)) {
      if (name == parameters[0] || name == parameters[1])
        uses.at(name == parameters[0] ? 0 : 1).insert(printed->opcode);
    }
  }
  if (!root || !root->name.starts_with('%')) return Combiner::other;
  if (root->name == parameters[1]) return Combiner::assigns;
  if (uses[0] != uses[1]) return Combiner::lopsided;
  if (steps != 1) return Combiner::other;
  if (root->opcode == "add") return Combiner::adds;
  if (root->opcode == "subtract" && std::ranges::equal(names_in(root->operands), parameters))
    return Combiner::subtracts;
  return is_one_of(root->opcode, {"subtract", "divide", "power", "remainder", "atan2"}) ? Combiner::lopsided
                                                                                        : Combiner::other;
}

// The rewriter pays for three launches and for each page that is touched, and several times over once they no
// longer fit in its table. A sort pays for each update.
bool is_sorted_faster(double outputs, double updates, double indices) {
  constexpr double kFewUpdates = 256;
  constexpr double kManyPages = 100'000;  // at random places, more overflow the default table
  constexpr double kUpdatesForPage = 12;
  const double pages =
      std::min(outputs / rewriter::kPageCells, std::max(indices, updates / rewriter::kPageCells));
  return (indices > 1 && updates <= kFewUpdates) || (pages > kManyPages && updates < kUpdatesForPage * pages);
}

}  // namespace

ScatterForm form_for(const ScatterText& text, Rewriting rewriting) {
  // An assignment's rank has 32 bits, for its thread and for that thread's turn.
  constexpr double kMostAssigned = 1 << 28;
  const auto scatter = read_instruction(text.scatter);
  const auto updates = read_instruction(text.updates);
  if (!scatter || !updates || scatter->opcode != "scatter") return ScatterForm::as_flagged;
  const std::string& type = scatter->type;
  const bool is_integer = is_one_of(type, {"s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64"});
  const bool is_float = is_one_of(type, {"f16", "bf16", "f32", "f64", "c64"});
  const bool is_summed = rewriting.is_on && is_float && (rewriting.bfloat16 || type != "bf16") &&
                         (rewriting.complex || type != "c64");
  const ScatterForm rewritten =
      is_sorted_faster(scatter->elements, updates->elements, static_cast<double>(text.indices))
          ? ScatterForm::sorted
          : ScatterForm::atomic;
  switch (read_combiner(text.combiner)) {
    case Combiner::adds: return is_summed ? rewritten : ScatterForm::as_flagged;
    case Combiner::subtracts:
      // XLA's kernel for sorted indices combines updates with each other too.
      if (text.scatter.find("indices_are_sorted=true") != std::string::npos) return ScatterForm::loop;
      return is_summed || is_integer || is_one_of(type, {"s4", "u4", "s2", "u2"}) ? ScatterForm::atomic
                                                                                  : ScatterForm::loop;
    case Combiner::assigns:
      return rewriting.is_on && (is_float || is_integer || type == "pred") &&
                     updates->elements <= kMostAssigned
                 ? rewritten
                 : ScatterForm::as_flagged;
    case Combiner::lopsided: return ScatterForm::loop;
    default: return ScatterForm::as_flagged;
  }
}

}  // namespace detshim
