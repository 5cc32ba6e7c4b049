#include "rewrite/analysis/strides.h"

#include <charconv>
#include <numeric>

namespace detshim::ptx {
namespace {

// Products of two such numbers do not overflow.
constexpr std::int64_t kLargest = std::int64_t{1} << 30;

Stride normal(std::int64_t step, std::int64_t offset, bool is_from_origin = false) {
  if (step > kLargest || (step == 0 && std::abs(offset) > kLargest)) return {};
  return {step, step == 0 ? offset : (offset % step + step) % step, is_from_origin};
}

Stride constant_in(Text text) {
  const bool is_hex = text.starts_with("0x");
  std::int32_t value = 0;
  const auto [end, error] =
      std::from_chars(text.data() + (is_hex ? 2 : 0), text.data() + text.size(), value, is_hex ? 16 : 10);
  const bool is_octal = !is_hex && value != 0 && text[value < 0 ? 1 : 0] == '0';
  return error == std::errc() && end == text.data() + text.size() && !is_octal ? normal(0, value) : Stride{};
}

// An address is as good as any number, once it is more than moved.
Stride number(Stride value) { return value.is_from_origin ? Stride{} : value; }

Stride either(Stride a, Stride b) {
  if (a.is_from_origin != b.is_from_origin) return {};
  return normal(std::gcd(std::gcd(a.step, b.step), a.offset - b.offset), a.offset, a.is_from_origin);
}

Stride sum(Stride a, Stride b) {
  if (a.is_from_origin && b.is_from_origin) return {};
  return normal(std::gcd(a.step, b.step), a.offset + b.offset, a.is_from_origin || b.is_from_origin);
}

Stride product(Stride a, Stride b) {
  a = number(a);
  b = number(b);
  return normal(std::gcd(a.step * b.step, std::gcd(a.step * b.offset, b.step * a.offset)),
                a.offset * b.offset);
}

std::int64_t lowest_bit(std::int64_t value) { return value & -value; }

// Compilers write `or` for an addition to bits that they know to be clear.
Stride with_bits(Stride a, Stride bits) {
  const std::int64_t known = lowest_bit(a.step);
  const bool adds =
      !a.is_from_origin && bits.offset >= 0 && bits.offset < known && (a.offset & bits.offset) == 0;
  return adds ? sum(a, bits) : Stride{};
}

Stride computed(Mnemonic name, const std::array<Stride, 3>& inputs) {
  const auto& [a, b, c] = inputs;
  if (name.is_any({"mov", "cvt", "cvta"})) return a;
  if (name.is("selp")) return either(a, b);
  if (name.is("add")) return sum(a, b);
  if (name.is("sub")) return b.is_from_origin ? Stride{} : sum(a, product(b, {0, -1}));
  if (name.is("mul")) return product(a, b);
  if (name.is("mad")) return sum(product(a, b), c);
  if (number(b).step != 0) return {};
  if (name.is("shl"))
    return b.offset >= 0 && b.offset <= 30 ? product(a, {0, std::int64_t{1} << b.offset}) : Stride{};
  return name.is("and") ? normal(lowest_bit(b.offset), 0) : with_bits(a, b);
}

// Narrow integers do wrap around.
bool is_followed(const Line& line) {
  const Mnemonic name = line.mnemonic();
  return name.is_any({"mov", "cvt", "cvta", "selp", "add", "sub", "mul", "mad", "shl", "and", "or"}) &&
         line.operands[0].words.size() == 1 && !name.is_float() &&
         !name.has_any({"hi", "sat", "cc", "pack"}) &&
         (name.has("wide") || !name.has_any({"b16", "u16", "s16", "u8", "s8", "u16x2", "s16x2"}));
}

}  // namespace

bool are_apart(const Footprints& first, const Footprints& second, std::int64_t distance) {
  return std::ranges::all_of(first, [&](const Footprint& a) {
    return std::ranges::all_of(second, [&](const Footprint& b) {
      if (!a.stride.is_from_origin || !b.stride.is_from_origin || a.bytes <= 0 || b.bytes <= 0) return false;
      const Stride gap =
          normal(std::gcd(a.stride.step, b.stride.step), distance + b.stride.offset - a.stride.offset);
      if (gap.step == 0) return gap.offset >= a.bytes || -gap.offset >= b.bytes;
      return gap.offset >= a.bytes && gap.step - gap.offset >= b.bytes;
    });
  });
}

Strides::Strides(const Code& code, const Origins& origins, const Origin& origin)
    : values_(code.spellings.size()) {
  constexpr Stride kStart{0, 0, true};
  for (Name name = 0; name < std::ssize(values_); ++name) {
    const auto is_call = [&code](int writer) { return code.lines[writer].mnemonic().is("call"); };
    if (code.writers[name].empty() || std::ranges::any_of(code.writers[name], is_call))
      values_[name] = origins.is_name_of(origin, name) ? kStart : Stride{};
  }
  code.settle([&](const Line& line, std::size_t element) {
    const auto result = origins.loads(origin, line, element) ? kStart : result_of(line);
    std::optional<Stride>& value = values_[line.writes()[element]];
    const std::optional<Stride> before = value;
    if (result) value = either(*result, value.value_or(*result));
    return value != before;
  });
}

std::optional<Stride> Strides::value_of(const Operand& operand) const {
  if (operand.names.empty()) return constant_in(operand.text);
  return operand.text == operand.words[0] ? values_[operand.names[0]] : Stride{};
}

std::optional<Stride> Strides::result_of(const Line& line) const {
  if (!is_followed(line)) return Stride{};
  std::array<Stride, 3> inputs{};
  for (std::size_t i = 0; i < std::min(line.inputs().size(), inputs.size()); ++i) {
    const auto value = value_of(line.input(i));
    if (!value) return std::nullopt;
    inputs[i] = *value;
  }
  return computed(line.mnemonic(), inputs);
}

Stride Strides::of(const Operand& address) const {
  if (address.names.size() != 1) return {};
  return sum(values_[address.names[0]].value_or(Stride{}), normal(0, address.offset));
}

}  // namespace detshim::ptx
