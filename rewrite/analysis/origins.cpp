#include "rewrite/analysis/origins.h"

#include "base/declined.h"

namespace detshim::ptx {
namespace {

using OriginKind = Origin::Kind;

// Bounds the time that a strange kernel can take.
constexpr std::size_t kMostOrigins = 256;

// The inputs through which a pointer can reach the result.
std::span<const Operand> carriers_of(const Line& line) {
  const Mnemonic name = line.mnemonic();
  if (name.is_any({"mul", "shl", "shr", "div", "rem", "setp", "mul24"})) return {};
  if (name.is_any({"mad", "mad24"}))
    return line.inputs().last(std::min<std::size_t>(line.inputs().size(), 1));
  return name.is_float() && !name.is_any({"mov", "selp"}) ? std::span<const Operand>() : line.inputs();
}

}  // namespace

Origins::Origins(const Module& module, const Item& kernel, const Code& code)
    : code_(code), parameters_(kernel.parameters()), values_(code.spellings.size()) {
  seed(module);
  spread(false);
  spread(true);
  for (const Line& line : code.lines) {
    if (!line.mnemonic().is("cvta") || line.mnemonic().has("to") || line.space() != Space::shared) continue;
    generic_shared_.merge(of(line.input(0), Space::shared).shared);
  }
}

void Origins::seed(const Module& module) {
  for (std::size_t name = 0; name < values_.size(); ++name) {
    const Text spelling = code_.spellings[name];
    std::optional<Origin> origin;
    if (const auto local = code_.variables.find(spelling); local != code_.variables.end()) {
      if (local->second.first == Space::global) throw Declined("it declares a global variable in its body");
      origin = local->second.first == Space::shared ? Origin{OriginKind::shared, spelling}
                                                    : Origin{OriginKind::own};
    } else if (const Item* item = module.find(spelling); item && item->kind == ".shared") {
      origin = {OriginKind::shared, Variable::declared_by(item->header).bytes > 0 ? spelling : Text()};
    } else if (item) {
      origin = item->kind == ".global" ? Origin{OriginKind::global, spelling} : Origin{OriginKind::own};
    } else if (std::ranges::count(parameters_, spelling, &Variable::name) > 0) {
      origin = {OriginKind::own};
    }
    if (!origin) continue;
    values_[name] = {true, {*origin}};
    if (origin->kind == OriginKind::shared) shared_.insert(*origin);
  }
}

Origins::Value Origins::loaded_parameter(const Line& line, std::size_t element) const {
  const Operand& address = line.input(0);
  if (line.bytes() != 8 * std::ssize(line.operands[0].words)) return {};
  const auto [base, shift] = code_.base_of(address);
  const auto parameter = std::ranges::find(parameters_, base, &Variable::name);
  const std::size_t offset = shift + 8 * element;
  if (parameter == parameters_.end() || offset >= parameter->bytes || offset + 8 > parameter->bytes)
    return {false, {Origin{}}};
  return {parameter->is_pointer,
          {{OriginKind::parameter, {}, static_cast<std::size_t>(parameter - parameters_.begin()), offset}}};
}

Origins::Value Origins::result_of(const Line& line, std::size_t element) const {
  if (line.address()) {
    const bool is_parameter = line.mnemonic().is("ld") && line.mnemonic().has("param") &&
                              line.writes().size() == line.operands[0].words.size();
    return is_parameter ? loaded_parameter(line, element) : Value{false, {Origin{}}};
  }
  Value pointers{true};
  Value others{line.mnemonic().is("cvta")};
  bool has_pointer = false;
  for (const Operand& operand : carriers_of(line)) {
    for (const Name name : operand.names) {
      const Value& value = values_[name];
      has_pointer = has_pointer || value.is_pointer;
      (value.is_pointer ? pointers : others).origins.insert(value.origins.begin(), value.origins.end());
    }
  }
  if (!has_pointer) return others;
  if (!line.mnemonic().is_any({"add", "sub", "mad", "and", "or"})) pointers.origins.merge(others.origins);
  return pointers;
}

// Which values are pointers must be settled first, because origins are never taken back.
void Origins::spread(bool with_origins) {
  code_.settle([&](const Line& line, std::size_t element) {
    Value result = result_of(line, element);
    Value& value = values_[line.writes()[element]];
    const auto before = std::pair(value.is_pointer, value.origins.size());
    value.is_pointer = value.is_pointer || result.is_pointer;
    if (with_origins) value.origins.merge(result.origins);
    if (value.origins.size() > kMostOrigins) throw Declined("it mixes too many pointers to follow");
    return before != std::pair(value.is_pointer, value.origins.size());
  });
}

bool Origins::is_name_of(const Origin& origin, Name name) const {
  return values_[name].origins.contains(origin);
}

bool Origins::loads(const Origin& origin, const Line& line, std::size_t element) const {
  return origin.kind == OriginKind::parameter && line.address() &&
         result_of(line, element).origins.contains(origin);
}

Targets Origins::of(const Operand& address, Space space) const {
  Targets targets;
  if (space == Space::other) return targets;
  const OriginSet none;
  const OriginSet& origins = address.names.empty() ? none : values_[address.names[0]].origins;
  for (const Origin& origin : origins) {
    if (origin.kind == OriginKind::shared && space != Space::global) targets.shared.insert(origin);
    if (origin.kind <= OriginKind::global && space != Space::shared) targets.global.insert(origin);
  }
  const bool is_own = space == Space::generic && origins.contains({OriginKind::own});
  if (origins.contains({}) || (targets.global.empty() && targets.shared.empty() && !is_own)) {
    if (space != Space::shared) targets.global.emplace();
    const OriginSet& candidates = space == Space::shared ? shared_ : generic_shared_;
    if (space != Space::global) targets.shared.insert(candidates.begin(), candidates.end());
  }
  return targets;
}

}  // namespace detshim::ptx
