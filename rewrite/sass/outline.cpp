#include "rewrite/sass/outline.h"

#include <fmt/ranges.h>

#include <bit>
#include <set>

#include "base/declined.h"
#include "base/formatted.h"
#include "rewrite/sass/assembler.h"

namespace detshim::sass {
namespace {

using Texts = std::vector<std::string>;

constexpr int kSharedWindow =
    0x2f;  // the special register from which a generic address of shared memory is made

constexpr std::array kWindows{0x18, 0x28};  // where the parameter bank has such addresses
constexpr int kDynamicSharedBytes = 0x2c;   // and that size

std::string name_for(int name) { return formatted("%v{}", name); }

std::string listed(const Texts& texts) { return formatted("{}", fmt::join(texts, ", ")); }

std::string as_vector(const Texts& texts) { return texts.size() == 1 ? texts[0] : "{" + listed(texts) + "}"; }

class Outliner {
 public:
  Outliner(const Flow& flow, const KernelCubin& cubin, Outline& outline)
      : flow_(flow), cubin_(cubin), outline_(outline), writers_(flow.names), next_name_(flow.names) {
    for (const Step& step : flow.steps) {
      for (const Step::Named& write : step.writes) writers_[write.name].push_back(&step);
      labels_.insert(step.jumps.begin(), step.jumps.end());
    }
  }

  std::string module() {
    // It stands for all of shared memory.
    temporary("mov.b32", {"%shared"});
    for (at_ = 0; at_ < std::ssize(flow_.steps); ++at_) {
      if (labels_.contains(at_)) body_ += formatted("${}:\n", at_);
      if (!instruction().never_runs) add_step();
    }
    if (has_generic_atomic_ && sees_other_spaces_)
      throw Declined("its atomics may go to shared or local memory");
    if (has_shared_swap_ && has_generic_access_ && sees_other_spaces_)
      throw Declined("a generic address may lead to its sums in shared memory");
    if (has_shared_swap_ && asks_shared_size_)
      throw Declined("it depends on the layout of its shared memory");
    std::string text = ".version 8.4\n.target sm_90\n.extern .shared .b8 %shared[];\n";
    for (const auto& [symbol, address] : variables_)
      text += formatted(".global .b8 {}[{}]{};\n", symbol, address.bytes, address.has_values ? " = 0" : "");
    Texts parameters;
    for (const ParameterPlace parameter : cubin_.parameters)
      parameters.push_back(formatted(".param .b8 %parameter{}[{}]", parameters.size(), parameter.size));
    return formatted("{}.extern .func vprintf();\n.entry {}({}) {{\n{}}}\n", text, Outline::kKernel,
                     listed(parameters), body_);
  }

 private:
  [[nodiscard]] const Step& step() const { return flow_.steps[at_]; }
  [[nodiscard]] const Decoded& instruction() const { return step().instruction; }
  [[nodiscard]] int bits(int first, int count) const { return instruction().word.bits(first, count); }

  [[nodiscard]] std::string read(const Operand& operand, int part = 0) const {
    if (operand.is_in_bank()) return bank_words_[part];
    return operand.count == 0 ? std::to_string(static_cast<std::int32_t>(operand.constant))
                              : name_for(step().name_read(operand.first + part));
  }
  [[nodiscard]] std::string result(int part = 0) const {
    return instruction().result.count == 0 ? "_"
                                           : name_for(step().name_written(instruction().result.first + part));
  }
  [[nodiscard]] Texts conditions() const {
    Texts names;
    for (const int predicate : instruction().conditions)
      names.push_back(name_for(step().name_read(predicate)));
    return names;
  }
  [[nodiscard]] Texts all_inputs() const {
    Texts names;
    for (const Operand& source : instruction().sources) {
      for (int part = 0; part < source.count; ++part) names.push_back(read(source, part));
    }
    for (std::string& name : conditions()) names.push_back(std::move(name));
    if (names.empty()) names.emplace_back("%other");
    return names;
  }
  [[nodiscard]] std::string guard() const {
    const auto guard = instruction().guard;
    return guard ? name_for(step().name_read(guard->predicate)) : "";
  }

  void add_guarded(const std::string& by, std::string_view mnemonic, const Texts& operands) {
    body_ += formatted("{}{} {} {};\n", by.empty() ? "" : "@", by, mnemonic, listed(operands));
    outline_.steps.push_back(at_);
  }
  void add(std::string_view mnemonic, const Texts& operands) { add_guarded(guard(), mnemonic, operands); }
  std::string temporary(std::string_view mnemonic, Texts inputs) {
    inputs.insert(inputs.begin(), name_for(next_name_++));
    add_guarded("", mnemonic, inputs);
    return inputs[0];
  }
  void from_all_inputs(std::string_view mnemonic, std::string name) {
    Texts operands = all_inputs();
    operands.insert(operands.begin(), std::move(name));
    add(mnemonic, operands);
  }

  void add_step() {
    const std::string_view ptx = instruction().ptx;
    if (ptx == "bra" || ptx == "exit" || ptx == "trap") return add_jump();
    if (ptx == "call") return add_call();
    if (instruction().bank) add_constants();
    if (ptx == "ld.const") return;
    if (instruction().bytes > 0) return add_access();
    if (ptx.starts_with("bar") || ptx == "nanosleep") return add(ptx, all_inputs());
    if (instruction().opcode == kMembar) return add(bits(76, 3) <= 1 ? "fence.sc.cta" : "fence.sc.gpu", {});
    if (ptx.empty()) return;
    if (instruction().result.count > 0 && !add_integer() && !add_float()) from_all_inputs(ptx, result());
    // A pointer is followed by its low half.
    if (instruction().result.count == 2 && result(1) != result()) from_all_inputs("div.b32", result(1));
    for (const int predicate : instruction().tests) add_test(name_for(step().name_written(predicate)));
  }

  void add_jump() {
    const std::vector<int>& jumps = step().jumps;
    if (jumps.empty() && instruction().ptx == "bra") return;
    // All but the first of a table's targets.
    for (std::size_t i = 1; i < jumps.size(); ++i)
      add_guarded(temporary("setp.lt.b32", all_inputs()), "bra", {formatted("${}", jumps[i])});
    Texts by = conditions();
    if (instruction().guard) by.push_back(guard());
    if (by.empty() && step().next) by.emplace_back("%diverged");
    add_guarded(by.size() > 1 ? temporary("and.pred", by) : listed(by), instruction().ptx,
                jumps.empty() ? Texts{} : Texts{formatted("${}", jumps[0])});
  }

  // Neither of the driver's two functions touches the program's arrays.
  void add_call() {
    const auto& writers = writers_[step().name_read(instruction().sources[0].first)];
    const bool is_loaded = writers.size() == 1 && writers[0]->instruction.ptx == "ld.const";
    const auto offset = is_loaded ? offset_in(*writers[0], kAddressBank) : std::nullopt;
    const std::string_view callee = offset ? cubin_.address_at(*offset).symbol : "";
    if (callee != "vprintf" && callee != "__assertfail")
      throw Declined("it calls through a pointer, or a function from another file");
    if (callee == "vprintf") add("call", {"vprintf"});
  }

  // Where in `bank` a step reads, if it does and that is fixed.
  [[nodiscard]] std::optional<int> offset_in(const Step& load, int bank) const {
    const Decoded& decoded = load.instruction;
    if (decoded.bank != bank) return std::nullopt;
    if (decoded.ptx != "ld.const" || decoded.sources[0].count == 0) return decoded.offset;
    const auto& writers = writers_[load.name_read(decoded.sources[0].first)];
    const auto index = writers.size() == 1 ? writers[0]->instruction.moved() : std::nullopt;
    if (!index || index->count > 0 || index->constant > UINT16_MAX) return std::nullopt;
    return decoded.offset + static_cast<int>(index->constant);
  }

  // What the step takes from a bank goes into its result if it is a load, and else into names of its own.
  [[nodiscard]] bool loads_constants() const { return instruction().ptx == "ld.const"; }
  [[nodiscard]] int constant_words() const {
    return loads_constants() ? instruction().result.count
                             : std::ranges::find_if(instruction().sources, &Operand::is_in_bank)->count;
  }
  [[nodiscard]] int constant_bytes() const {
    return loads_constants() ? instruction().bytes : 4 * constant_words();
  }
  void add_constant(int part, std::string_view mnemonic, std::string from) {
    if (loads_constants()) return add(mnemonic, {result(part), std::move(from)});
    bank_words_[part] = temporary(mnemonic, {std::move(from)});
  }

  void add_address(int offset) {
    if (offset % 8 + constant_bytes() > 8) throw Declined("it reads two addresses at once");
    outline_.addresses[at_] = offset;
    const Address address = cubin_.address_at(offset / 8 * 8);
    if (!address.is_function) variables_.emplace(address.symbol, address);
    for (int part = 0; part < constant_words(); ++part) {
      const bool is_pointer = !address.is_function && offset % 8 + part == 0;
      add_constant(part, "mov.b64", is_pointer ? std::string(address.symbol) : "%other");
    }
  }

  void add_constants() {
    const int bank = instruction().bank.value();
    const auto offset = offset_in(step(), bank);
    if (bank == kAddressBank && offset) return add_address(*offset);
    if (bank != kParameterBank && bank != kCompilersBank)
      throw Declined("it reads __constant__ variables, of which a patched kernel would have a copy");
    if (bank == kParameterBank && offset && *offset >= kWindows[0] && *offset < kWindows[1])
      sees_other_spaces_ = true;
    if (bank == kParameterBank && offset && *offset <= kDynamicSharedBytes &&
        kDynamicSharedBytes < *offset + constant_bytes())
      asks_shared_size_ = true;
    for (int part = 0; part < constant_words(); ++part) {
      if (bank == kParameterBank && offset) {
        add_parameter(part, *offset + 4 * part - cubin_.generation.parameters_offset);
      } else if (!loads_constants()) {
        add_constant(part, "mov.b32", "%other");
      } else {
        const bool may_be_pointer = part == 0 && instruction().result.count > 1;
        add(may_be_pointer ? "ld.param.b64" : "ld.param.b32", {result(part), "[" + all_inputs()[0] + "]"});
      }
    }
  }

  void add_parameter(int part, std::size_t offset) {
    for (std::size_t i = 0; i < cubin_.parameters.size(); ++i) {
      const auto [start, size] = cubin_.parameters[i];
      if (offset % 8 == 0 && offset >= start && offset - start < size && offset - start + 8 <= size &&
          constant_bytes() >= 4)
        return add_constant(part, "ld.param.b64", formatted("[%parameter{}+{}]", i, offset - start));
    }
    add_constant(part, "mov.b32", "%other");
  }

  [[nodiscard]] std::string operation() const {
    constexpr std::array kOperations{"add", "min", "max",  "inc", "dec", "and",
                                     "or",  "xor", "exch", "add", "add", "add"};
    if (instruction().word.is_cas()) return "cas";
    const std::size_t number =
        bits(87, instruction().ptx.starts_with("red") || instruction().float_type ? 3 : 4);
    if (number >= kOperations.size()) throw Declined("it has an atomic of an unknown form");
    return instruction().float_type && number > 0 ? "max" : kOperations[number];
  }

  [[nodiscard]] std::string_view ordering() const {
    switch (bits(77, 4)) {
      case 0: return "";
      case 4: return instruction().ptx.starts_with("ld") ? ".nc" : ".relaxed.gpu";
      case 5: return ".relaxed.cta";
      case 10: return ".relaxed.sys";
      default: return ".relaxed.gpu";
    }
  }

  void add_access() {
    const Decoded& access = instruction();
    const auto& [address, data, third] = access.sources;
    has_shared_swap_ = has_shared_swap_ || access.opcode == kAtomsCas;
    has_generic_access_ = has_generic_access_ || access.ptx.find('.') == std::string_view::npos;
    const bool is_load = access.ptx.starts_with("ld");
    const bool is_atomic = !is_load && !access.ptx.starts_with("st");
    has_generic_atomic_ =
        has_generic_atomic_ || (access.ptx == "atom" && (access.float_type || access.word.is_cas()));
    const bool is_whole = access.word.is_cas() || (access.result.count == 2 && result(1) == result());
    const int parts = is_whole ? 1 : (access.bytes + 3) / 4;
    Texts results;
    Texts values;
    for (int part = 0; part < parts; ++part) {
      results.push_back(access.gives_success ? name_for(next_name_++) : result(part));
      values.push_back(read(data, part));
    }
    const Operand uniform = access.word.is_cas() ? Operand{} : third;
    std::string base = read(address.count > 0 ? address : uniform);
    if (address.count == 1 && access.scale_log2 > 0)
      base = temporary("shl.b32", {base, std::to_string(access.scale_log2)});
    if (address.count == 1 && uniform.count == 1) base = temporary("add.s32", {base, read(uniform)});
    Texts operands{formatted("[{}+{}]", base, access.offset)};
    if (is_load || access.ptx.starts_with("atom")) operands.insert(operands.begin(), as_vector(results));
    if (!is_load) operands.push_back(as_vector(values));
    if (access.word.is_cas()) operands.push_back(read(third));
    const int count = access.float_type ? access.bytes / size_of(*access.float_type) : parts;
    const std::string type = access.float_type ? std::string(name_of(*access.float_type))
                                               : formatted("b{}", 8 * access.bytes / parts);
    add(formatted("{}{}{}{}.{}", access.ptx, address.count == 2 ? ordering() : "",
                  is_atomic ? "." + operation() : "", count > 1 ? formatted(".v{}", count) : "", type),
        operands);
    if (access.gives_success) add("setp.ne.b32", {result(), results[0], values[0]});
    // So that the high half counts as used.
    if (address.count == 2) add("prefetch.global", {"[" + read(address, 1) + "]"});
    for (const int predicate : access.tests)
      add("mov.pred", {name_for(step().name_written(predicate)), "%other"});
  }

  [[nodiscard]] bool tests_success() const {
    const auto& [a, b, c] = instruction().sources;
    return a.count == 1 && b.count == 0 &&
           std::ranges::any_of(writers_[step().name_read(a.first)],
                               [](const Step* writer) { return writer->instruction.gives_success; });
  }

  void add_test(const std::string& name) {
    const Decoded& test = instruction();
    if (test.opcode == kPlop3 || (test.opcode == kIsetp && tests_success()))
      return from_all_inputs("and.pred", name);
    const int relation = bits(76, 3);
    const bool is_equality = (test.opcode == kIsetp || test.opcode == kFsetp || test.opcode == kDsetp) &&
                             (relation == 2 || relation == 5);
    if (!is_equality || (test.opcode != kIsetp && !are_plain(test.sources)))
      return from_all_inputs("setp.lt.b32", name);
    Texts operands{name, read(test.sources[0]), read(test.sources[1])};
    for (std::string& condition : conditions()) operands.push_back(std::move(condition));
    add("setp.ne.b32", operands);
  }

  static bool are_plain(std::span<const Operand> operands) {
    return std::ranges::none_of(operands,
                                [](const Operand& one) { return one.is_negated || one.is_absolute; });
  }

  void add_sum(std::span<const Operand> terms) {
    std::string sum = "0";
    for (const Operand& term : terms) {
      if (!term.is_zero()) sum = temporary(term.is_negated ? "sub.s32" : "add.s32", {sum, read(term)});
    }
    add("mov.b32", {result(), sum});
  }

  // `factor` times the first source, plus `addend`.
  void add_scaled(const Operand& factor, const Operand& addend, bool is_negated) {
    Operand a = instruction().sources[0];
    a.is_negated = is_negated;
    if (factor.is(1)) return add_sum(std::array{a, addend});
    const bool is_multiple =
        factor.count == 0 && a.count > 0 && read(addend) == read(a) && !addend.is_negated && !is_negated;
    if (is_multiple) return add("mul.lo.s32", {result(), read(a), read({.constant = factor.constant + 1})});
    if (addend.is_zero() && factor.count == 0 && std::has_single_bit(factor.constant) && !is_negated)
      return add("shl.b32", {result(), read(a), std::to_string(std::countr_zero(factor.constant))});
    const std::string product = temporary("mul.lo.s32", {read(a), read(factor)});
    const std::string other = addend.is_negated ? temporary("sub.s32", {"0", read(addend)}) : read(addend);
    add(is_negated ? "sub.s32" : "add.s32", {result(), other, product});
  }

  // What an address can be made by. Returns whether it was such an instruction.
  bool add_integer() {
    const Decoded& step = instruction();
    const auto& [a, b, c] = step.sources;
    const bool takes_carry = bits(74, 1) != 0;
    if (const auto moved = step.moved()) return add("mov.b32", {result(), read(*moved)}), true;
    switch (step.opcode) {
      case kS2r:
      case kS2ur: add("mov.b32", {result(), special_register()}); return true;
      case kCs2r: add("mov.b32", {result(), bits(72, 8) == kZeroRegister ? "0" : "%other"}); return true;
      case kViadd:
        bits(73, 8) == 0 ? add_sum(std::array{a, b}) : from_all_inputs("div.b32", result());
        return true;
      case kIadd3: takes_carry ? from_all_inputs("div.b32", result()) : add_sum(step.sources); return true;
      case kImad:
      case kImadWide:
        takes_carry ? from_all_inputs("div.b32", result()) : add_scaled(b, c, b.is_negated);
        return true;
      case kLea:
        if (takes_carry || bits(80, 1) != 0) return from_all_inputs("div.b32", result()), true;
        return add_scaled({.constant = 1U << bits(75, 5)}, b, a.is_negated), true;
      case kShf:
        if (b.count > 0 || b.constant > 31 || bits(76, 1) != bits(80, 1)) return false;
        // A word goes right as the high half of a pair.
        if (bits(76, 1) != 0) return a.is_zero() && (add("shr.u32", {result(), read(c), read(b)}), true);
        return add("shl.b32", {result(), read(a), read(b)}), true;
      case kLop3:
        if (!c.is_zero() || !step.conditions.empty() || (bits(72, 8) != 0xc0 && bits(72, 8) != 0xfc))
          return false;
        return add(bits(72, 8) == 0xc0 ? "and.b32" : "or.b32", {result(), read(a), read(b)}), true;
      case kPrmt: return add("prmt.b32", {result(), read(a), read(c), read(b)}), true;
      default:
        if (step.ptx != "selp.b32") return false;
        if (step.opcode != kSel && !are_plain(std::array{a, b}))
          return from_all_inputs("mul.f32", result()), true;
        return add("selp.b32", {result(), read(a), read(b), step.conditions.empty() ? "1" : conditions()[0]}),
               true;
    }
  }

  const char* special_register() {
    const int number = bits(72, 8);
    sees_other_spaces_ = sees_other_spaces_ || number == kSharedWindow;
    asks_shared_size_ = asks_shared_size_ || number == static_cast<int>(Special::shared_bytes);
    return number >= 0x20 && number <= 0x23 ? "%tid" : number == 0 ? "%laneid" : "%other";
  }

  // What a compare-and-swap loop can add by. Anything else is `mul`, of which nothing is proved.
  bool add_float() {
    const Decoded& step = instruction();
    const auto& [a, b, c] = step.sources;
    if (step.opcode == kF2f || step.opcode == kF2fWide || step.opcode == kF2fp) return add_conversion(), true;
    if (!step.ptx.starts_with("add.f") && !step.ptx.starts_with("fma.f")) return false;
    const bool is_packed = step.ptx.ends_with("x2");
    const bool is_bfloat = is_packed && bits(85, 1) != 0;
    const std::string type(is_bfloat ? "bf16x2" : step.ptx.substr(4));
    const bool widens = step.opcode == kHadd2 && bits(78, 1) != 0;
    // Saturation, rounding, and for halves a clamp at zero.
    const bool is_nearest = bits(77, 3) == 0 || (widens && bits(77, 3) == 2);
    const bool has_absolute = std::ranges::any_of(step.sources, &Operand::is_absolute);
    const bool is_product =
        step.ptx.starts_with("fma") && !(is_packed && b.is(is_bfloat ? 0x3f803f80 : 0x3c003c00));
    const Operand& second = step.ptx.starts_with("fma") || step.opcode == kDadd ? c : b;
    if (!is_nearest || has_absolute || (second.is_negated && (is_product || a.is_negated || widens))) {
      from_all_inputs("mul." + type, result());
    } else if (widens) {
      a.is_zero() ? add("cvt.f32.f16", {result(), read(b)}) : from_all_inputs("mul.f32", result());
    } else if (is_product) {
      add("fma." + type, {result(), read(a), read(b), read(c)});
    } else if (a.is_negated) {
      add("sub." + type, {result(), read(second), read(a)});
    } else {
      add((second.is_negated ? "sub." : "add.") + type, {result(), read(a), read(second)});
    }
    return true;
  }

  void add_conversion() {
    constexpr std::array kTypes{"", "f16", "f32", "f64", "bf16", "", "", ""};
    const Decoded& step = instruction();
    const bool packs = step.opcode == kF2fp;
    const std::string_view to = packs ? (bits(76, 1) != 0 ? "bf16" : "f16") : kTypes[bits(75, 3)];
    const std::string_view from = packs ? "f32" : kTypes[bits(84, 3)];
    const bool is_plain = packs ? (step.word.halves[1] >> 8 & 0xffffffef) == 0 && step.sources[2].is_zero()
                                : bits(78, 2) == 0 && are_plain(std::array{step.sources[1]});
    from_all_inputs(is_plain && !to.empty() && !from.empty() ? formatted("cvt.{}.{}", to, from) : "mul.f32",
                    result());
  }

  const Flow& flow_;
  const KernelCubin& cubin_;
  Outline& outline_;
  std::vector<std::vector<const Step*>> writers_;  // by name
  std::set<int> labels_;
  std::map<std::string_view, Address> variables_;
  std::string body_;
  std::array<std::string, 2> bank_words_;  // the names of the current step's operand in a bank
  int at_ = 0;
  int next_name_;
  bool has_generic_atomic_ = false;
  bool has_generic_access_ = false;
  bool has_shared_swap_ = false;
  bool sees_other_spaces_ = false;
  bool asks_shared_size_ = false;
};

}  // namespace

Outline::Outline(const Flow& flow, const KernelCubin& cubin) { text = Outliner(flow, cubin, *this).module(); }

}  // namespace detshim::sass
