#include "tests/patcher/lane.h"

#include <functional>
#include <unordered_map>

#include "base/element.h"
#include "base/formatted.h"

namespace detshim::test {
namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

// One instruction in one lane. Operands go by their places.
class Operation {
 public:
  Operation(Lane& lane, const Listed& instruction)
      : lane_(lane), is_(instruction), all_(instruction.operands) {}

  void run() {
    using Step = void (*)(Operation&);
#define DETSHIM_STEP(name, ...)               \
  {                                           \
    name, [](Operation& o) { o.__VA_ARGS__; } \
  }
    static const std::unordered_map<std::string, Step> steps{
        DETSHIM_STEP("MOV", put(o.word(1))),
        DETSHIM_STEP("R2UR", put(o.word(o.all_.size() - 1))),
        DETSHIM_STEP("S2R", special()),
        DETSHIM_STEP("S2UR", special()),
        DETSHIM_STEP("CS2R", special()),
        DETSHIM_STEP("P2R", save_predicates()),
        DETSHIM_STEP("R2P", restore_predicates()),
        DETSHIM_STEP("SEL", put(o.word(o.holds(3) ? 1 : 2))),
        DETSHIM_STEP("FSEL", put(same_bits<u32>(o.single(o.holds(3) ? 1 : 2)))),
        DETSHIM_STEP("VIADD", put(o.word(1) + o.word(2))),
        DETSHIM_STEP("IABS", put(std::abs(static_cast<int>(o.word(1))))),
        DETSHIM_STEP("IMNMX", put_extreme(o.word(1), 2)),
        DETSHIM_STEP("VIMNMX", put_extreme(o.word(1), 2)),
        DETSHIM_STEP("VIADDMNMX", put_extreme(o.word(1) + o.word(2), 3)),
        DETSHIM_STEP("IADD3", add()),
        DETSHIM_STEP("IMAD", multiply_add()),
        DETSHIM_STEP("LEA", shift_and_add()),
        DETSHIM_STEP("SHF", shift()),
        DETSHIM_STEP("LOP3", logic()),
        DETSHIM_STEP("PLOP3", put(by_table(o.holds(2), o.holds(3), o.holds(4), o.word(5)) & 1)),
        DETSHIM_STEP("PRMT", permute()),
        DETSHIM_STEP("ISETP", test_integers()),
        DETSHIM_STEP("FSETP", test(o.single(2), o.single(3))),
        DETSHIM_STEP("DSETP", test(o.real(2), o.real(3))),
        DETSHIM_STEP("FADD", put_single(o.single(1) + o.single(2))),
        DETSHIM_STEP("FMUL", put_single(o.single(1) * o.single(2))),
        DETSHIM_STEP("FFMA", put_single(std::fma(o.single(1), o.single(2), o.single(3)))),
        DETSHIM_STEP("DADD", put_real(o.real(1) + o.real(2))),
        DETSHIM_STEP("DMUL", put_real(o.real(1) * o.real(2))),
        DETSHIM_STEP("DFMA", put_real(std::fma(o.real(1), o.real(2), o.real(3)))),
        DETSHIM_STEP("MUFU", put_single(o.is_.has("RCP") ? 1 / o.single(1) : 1 / std::sqrt(o.single(1)))),
        DETSHIM_STEP("HADD2", add_halves()),
        DETSHIM_STEP("HFMA2", add_halves()),
        DETSHIM_STEP("F2FP", put(o.to_half(o.single(1)) << 16 | o.to_half(o.single(2)))),
        DETSHIM_STEP("F2F", convert()),
        DETSHIM_STEP("I2F", convert_integer()),
        DETSHIM_STEP("F2I", put(static_cast<u64>(std::min(o.single(1), 4294967040.0F)))),
        DETSHIM_STEP("LDC", load_constant()),
        DETSHIM_STEP("LD", load()),
        DETSHIM_STEP("LDG", load()),
        DETSHIM_STEP("LDS", load()),
        DETSHIM_STEP("LDL", load()),
        DETSHIM_STEP("STL", store()),
        DETSHIM_STEP("ST", store()),
        DETSHIM_STEP("STG", store()),
        DETSHIM_STEP("STS", store()),
        DETSHIM_STEP("ATOM", atomic(2)),
        DETSHIM_STEP("ATOMG", atomic(2)),
        DETSHIM_STEP("ATOMS", atomic(1)),
        DETSHIM_STEP("RED", atomic(0)),
        DETSHIM_STEP("REDG", atomic(0))};
#undef DETSHIM_STEP
    const auto step = steps.find(is_.name.substr(is_.name[0] == 'U' ? 1 : 0));
    if (step == steps.end()) throw std::runtime_error("the emulator lacks this instruction");
    step->second(*this);
  }

 private:
  u32 word(std::size_t at) { return lane_.integer(all_.at(at)); }
  bool holds(std::size_t at) { return lane_.holds(all_.at(at)); }
  void put(u64 value, int words = 1) { lane_.put(all_[0], value, words); }
  void put_single(float value) { put(same_bits<u32>(value)); }
  void put_real(double value) { put(same_bits<u64>(value), 2); }
  [[nodiscard]] std::int64_t extended(u32 value) const {
    return is_.has("U32") ? std::int64_t{value} : static_cast<int>(value);
  }

  u32 part(std::size_t at, int which) {
    if (all_[at].bank >= 0) return lane_.in_bank(all_[at], which);
    return all_[at].registers.empty() ? 0 : lane_.read(all_[at].registers[0] + which);
  }
  u64 pair(std::size_t at) { return u64{part(at, 1)} << 32 | part(at, 0); }

  [[nodiscard]] double with_sign(std::size_t at, double in_register) const {
    const double value = all_[at].registers.empty() && all_[at].bank < 0 ? all_[at].real : in_register;
    return (all_[at].is_absolute ? std::fabs(value) : value) * (all_[at].is_negated ? -1 : 1);
  }
  float single(std::size_t at) { return static_cast<float>(with_sign(at, same_bits<float>(part(at, 0)))); }
  double real(std::size_t at) { return with_sign(at, same_bits<double>(pair(at))); }

  [[nodiscard]] bool is_bfloat() const { return is_.text.find("BF16") != std::string::npos; }
  [[nodiscard]] float from_half(u32 bits) const {
    const auto low = static_cast<std::uint16_t>(bits);
    return is_bfloat() ? widen(same_bits<bf16>(low)) : widen(same_bits<f16>(low));
  }
  [[nodiscard]] u32 to_half(float value) const {
    return is_bfloat() ? same_bits<std::uint16_t>(bf16(value)) : same_bits<std::uint16_t>(f16(value));
  }

  void add_halves() {
    u32 result = 0;
    for (const int half : {0, 1}) {
      std::vector<float> terms;
      for (std::size_t at = 1; at < all_.size(); ++at) {
        // A constant is two operands, of which the high half comes first.
        const std::size_t own = all_[at].has("R") || all_[at].bank >= 0 ? at : at++ + 1 - half;
        const int which = all_[own].has("H0_H0") ? 0 : all_[own].has("H1_H1") ? 1 : half;
        terms.push_back(static_cast<float>(with_sign(own, from_half(part(own, 0) >> 16 * which))));
      }
      const float sum = terms.size() == 2 ? terms[0] + terms[1] : std::fma(terms[0], terms[1], terms[2]);
      if (is_.has("F32")) return put_single(sum);
      result |= to_half(sum) << 16 * half;
    }
    put(result);
  }

  void convert() {
    if (is_.modifiers[1] == "F64") return put_real(single(1));
    is_.has("F64") ? put_single(static_cast<float>(real(1))) : put(to_half(single(1)));
  }

  void convert_integer() {
    const auto value = static_cast<double>(extended(word(1)));
    is_.has("F64") ? put_real(value) : put_single(static_cast<float>(value));
  }

  void special() {
    const std::string& name = all_[1].text;
    put(name == "SR_TID.X"                                 ? lane_.thread
        : name == "SR_CTAID.X" || name == "SR_VIRTUALSMID" ? lane_.block
        : name == "SR_LANEID"                              ? lane_.thread % kWarp
        : name == "SR_LTMASK"                              ? (1U << lane_.thread % kWarp) - 1
        : name == "SR_CLOCKLO"                             ? lane_.clock += lane_.global->cycles_for_add
                                                           : 0,
        is_.name == "CS2R" && !is_.has("32") ? 2 : 1);
  }

  void save_predicates() {
    u32 result = word(2) & ~word(3);
    for (int i = 0; i < sass::kTruePredicate; ++i) {
      if (word(3) >> i & 1) result |= (lane_.read(sass::kFirstPredicate + i) & 1) << i;
    }
    put(result);
  }

  void restore_predicates() {
    for (int i = 0; i < sass::kTruePredicate; ++i) {
      if (word(2) >> i & 1) lane_.write(sass::kFirstPredicate + i, word(1) >> i & 1);
    }
  }

  void put_extreme(u32 a, std::size_t other) {
    put((extended(a) < extended(word(other))) == holds(other + 1) ? a : word(other));
  }

  // Past the result and its carries.
  [[nodiscard]] std::size_t first_source() const {
    std::size_t at = 1;
    while (all_[at].is_predicate()) ++at;
    return at;
  }

  // A negation carries, as the complement plus one.
  u64 term(std::size_t at) { return all_[at].is_negated ? u64{~(0 - word(at))} + 1 : word(at); }

  void put_with_carries(u64 sum) {
    for (std::size_t at = first_source(); at < all_.size(); ++at)
      sum += all_[at].is_predicate() && holds(at) ? 1 : 0;
    put(sum);
    for (std::size_t at = 1; at < first_source(); ++at) lane_.put(all_[at], sum >> 32 >= at ? 1 : 0);
  }

  void add() {
    const std::size_t at = first_source();
    put_with_carries(term(at) + term(at + 1) + term(at + 2));
  }

  void multiply_add() {
    const std::size_t at = first_source();
    const u64 product = static_cast<u64>(extended(word(at))) * extended(word(at + 1));
    if (!is_.has("WIDE") && !is_.has("HI")) return put_with_carries(static_cast<u32>(product) + term(at + 2));
    const u64 sum = product + pair(at + 2) + (is_.has("X") && holds(at + 3) ? 1 : 0);
    is_.has("HI") ? put(sum >> 32) : put(sum, 2);
    if (at > 1) lane_.put(all_[1], sum < product ? 1 : 0);
  }

  void shift_and_add() {
    const std::size_t at = first_source();
    const bool has_high = is_.has("HI") && !is_.has("SX32");
    const u64 whole =
        has_high ? u64{word(at + 2)} << 32 | word(at) : static_cast<u64>(static_cast<int>(word(at)));
    const u64 shifted = whole << word(at + (has_high ? 3 : 2));
    put_with_carries(u64{static_cast<u32>(is_.has("HI") ? shifted >> 32 : shifted)} + term(at + 1));
  }

  void shift() {
    const u64 whole = u64{word(3)} << 32 | word(1);
    const u32 by = std::min(word(2), is_.has("U64") || is_.has("S64") ? 63U : 32U);
    const bool is_signed = is_.has("S32") || is_.has("S64");
    const u64 shifted = is_.has("L") ? whole << by
                        : is_signed  ? static_cast<std::int64_t>(whole) >> by
                                     : whole >> by;
    put(is_.has("HI") ? shifted >> 32 : shifted);
  }

  static u32 by_table(u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
    for (int row = 0; row < 8; ++row) {
      if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    }
    return result;
  }

  void logic() {
    const std::size_t at = all_[0].is_predicate() ? 2 : 1;
    const u32 result = by_table(word(at), word(at + 1), word(at + 2), word(at + 3));
    if (at == 2) put(result != 0 ? 1 : 0);
    lane_.put(all_[at - 1], result);
  }

  void permute() {
    const u64 bytes = u64{word(3)} << 32 | word(1);
    u32 result = 0;
    for (int i = 0; i < 4; ++i) {
      const u32 choice = word(2) >> 4 * i;
      const u32 byte = bytes >> 8 * (choice & 7) & 0xff;
      result |= (choice & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    put(result);
  }

  void put_test(bool result) { put((is_.has("OR") ? holds(4) || result : holds(4) && result) ? 1 : 0); }

  void test(double a, double b) {
    const std::string& relation = is_.modifiers[1];
    const bool is_unordered = std::isunordered(a, b);
    const auto is_one = [&relation](std::initializer_list<const char*> names) {
      return std::ranges::count(names, relation.substr(0, 2)) > 0;
    };
    put_test(is_unordered ? relation.size() == 3
             : a < b      ? is_one({"LT", "LE", "NE"})
             : a > b      ? is_one({"GT", "GE", "NE"})
                          : is_one({"EQ", "LE", "GE"}));
  }

  void test_integers() {
    if (is_.has("EX") && word(2) == word(3)) return put_test(holds(5));
    test(static_cast<double>(extended(word(2))), static_cast<double>(extended(word(3))));
  }

  [[nodiscard]] int bytes() const {
    static constexpr std::pair<const char*, int> kSizes[] = {
        {"U8", 1},     {"U16", 2},  {"64", 8},     {"F64", 8},    {"F32x2", 8},  {"F16x4", 8},
        {"BF16x4", 8}, {"128", 16}, {"F32x4", 16}, {"F16x8", 16}, {"BF16x8", 16}};
    for (const auto& [modifier, size] : kSizes) {
      if (is_.has(modifier)) return size;
    }
    return 4;
  }

  char* place(std::size_t at) {
    const Token& token = all_[at];
    const bool is_global = is_.has("E");
    u64 address = token.integer + (is_global ? pair(at) : 0);
    for (const int added : token.registers)
      address += is_global ? 0 : lane_.read(added) * (added == token.registers[0] ? token.scale : 1);
    if (address % bytes() != 0) throw std::runtime_error("misaligned address");
    if (token.descriptor >= 0 && lane_.registers[token.descriptor] != Lane::kDescriptor)
      throw std::runtime_error("no descriptor");
    if (is_.name == "LDL" || is_.name == "STL") return &lane_.local.at(static_cast<u32>(address));
    return is_global ? lane_.global->at(address, bytes()) : &lane_.shared->at(static_cast<u32>(address));
  }

  using Words = std::array<u32, 4>;

  Words words_at(const char* from) const {
    Words words{};
    std::memcpy(words.data(), from, bytes());
    return words;
  }
  Words words_of(std::size_t at) {
    Words words{};
    for (int i = 0; 4 * i < bytes(); ++i) words[i] = part(at, i);
    return words;
  }
  void put_words(std::size_t at, Words words) {
    for (int i = 0; 4 * i < bytes() && !all_[at].registers.empty(); ++i)
      lane_.write(all_[at].registers[0] + i, words[i]);
  }

  void load() { put_words(0, words_at(place(1))); }
  void store() { std::memcpy(place(0), words_of(1).data(), bytes()); }

  void load_constant() {
    const std::string& bank = lane_.banks->at(all_[1].bank);
    const std::size_t offset =
        all_[1].integer + (all_[1].registers.empty() ? 0 : lane_.read(all_[1].registers[0]));
    if (offset + bytes() > bank.size()) throw std::runtime_error("beyond its bank");
    put_words(0, words_at(&bank[offset]));
  }

  [[nodiscard]] u32 combined(u32 old, u32 given) const {
    if (is_.text.find("F16x") != std::string::npos)
      return to_half(from_half(old >> 16) + from_half(given >> 16)) << 16 |
             to_half(from_half(old) + from_half(given));
    if (is_.text.find("F32") != std::string::npos)
      return same_bits<u32>(same_bits<float>(old) + same_bits<float>(given));
    return is_.has("ADD")   ? old + given
           : is_.has("MAX") ? std::max(old, given)
           : is_.has("OR")  ? old | given
                            : given;
  }

  // `at` is the address's place, after the results.
  void atomic(std::size_t at) {
    char* memory = place(at);
    const Words old = words_at(memory);
    bool has_swapped = false;
    Words next = is_.has("POPC") ? Words{old[0] + 1} : words_of(at + 1);
    if (is_.has("CAS") || is_.has("CAST")) {
      const Words swapped = words_of(at + 2);
      has_swapped = old == next;
      next = has_swapped ? swapped : old;
    } else if (is_.has("F64")) {
      const double sum = same_bits<std::array<double, 2>>(old)[0] + same_bits<std::array<double, 2>>(next)[0];
      std::memcpy(next.data(), &sum, sizeof(sum));
    } else {
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = combined(old[i], next[i]);
    }
    std::memcpy(memory, next.data(), bytes());
    if (at > 0) put_words(at - 1, is_.has("CAST") ? Words{has_swapped ? 1U : 0U} : old);
    if (at > 1) put(1);
  }

  Lane& lane_;
  const Listed& is_;
  const std::vector<Token>& all_;
};

}  // namespace

std::uint64_t GlobalMemory::allocate(std::size_t bytes) {
  const std::size_t start = bytes_.size();
  bytes_.resize(start + (bytes + 511) / 512 * 512);
  return kStart + start;
}

char* GlobalMemory::at(std::uint64_t address, std::size_t bytes) {
  if (address < kStart || address - kStart + bytes > bytes_.size())
    throw std::runtime_error(formatted("illegal address {:#x}", address));
  return &bytes_[address - kStart];
}

void Lane::run(const Listed& instruction) { Operation(*this, instruction).run(); }

std::uint32_t Lane::read(int in_register) {
  reads.set(in_register);
  return registers[in_register];
}

void Lane::write(int in_register, std::uint32_t value) {
  writes.set(in_register);
  registers[in_register] = value;
}

std::uint32_t Lane::in_bank(const Token& token, int word) const {
  return read_at<u32>(banks->at(token.bank), token.integer + 4 * word, "a bank");
}

std::uint32_t Lane::integer(const Token& token) {
  const u32 value = token.bank >= 0           ? in_bank(token, 0)
                    : token.registers.empty() ? token.integer
                                              : read(token.registers[0]);
  return token.is_negated ? 0 - value : token.is_inverted ? ~value : value;
}

bool Lane::holds(const Token& predicate) { return (integer(predicate) & 1) != 0; }

void Lane::put(const Token& token, std::uint64_t value, int words) {
  for (int i = 0; i < words && !token.registers.empty(); ++i) write(token.registers[0] + i, value >> 32 * i);
}

}  // namespace detshim::test
