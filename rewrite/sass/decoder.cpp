#include "rewrite/sass/decoder.h"

#include "base/declined.h"
#include "base/formatted.h"

namespace detshim::sass {
namespace {

// `operands` has a letter for each:
//   d a b c  the result and the sources; in capitals, pairs
//   p q      predicates that it writes
//   x y z    predicates that it reads
//   u        its result is uniform
//   w        its types say how wide the result and the source are
//   m        it goes to memory
// In `ptx`, div stands for any integer arithmetic that no pointer passes through, and mul for any rounding.
struct Row {
  int opcode;
  std::string_view operands;
  std::string_view ptx;
};

// clang-format off
constexpr Row kRows[] = {
    {kMov, "db", "mov.b32"},           {kP2r, "dab", "div.b32"},           {kR2p, "ab", "div.b32"},
    {kCs2r, "d", "div.b32"},           {kVote, "dpx", "div.b32"},          {kSel, "dabx", "selp.b32"},
    {0x008, "dabx", "selp.b32"},       {0x009, "dabx", "min.f32"},         {0x00a, "dabx", "set.lt.f32"},
    {kFsetp, "pqabx", "setp.f32"},     {kIsetp, "pqabxz", "setp.b32"},     {kIadd3, "dpqabcxy", "add.s32"},
    {kLea, "dpabcx", "mad.lo.s32"},    {kLop3, "dpabcx", "xor.b32"},       {0x013, "db", "div.b32"},
    {kPrmt, "dabc", "prmt.b32"},       {kShf, "dabc", "div.b32"},          {0x01a, "dab", "div.b32"},
    {0x01b, "dab", "div.b32"},         {kPlop3, "pqxyz", "and.pred"},      {kFmul, "dab", "mul.f32"},
    {kFadd, "dab", "add.f32"},         {kFfma, "dabc", "fma.f32"},         {kImad, "dabcx", "mad.lo.s32"},
    {kImadWide, "DpabCx", "mad.lo.s32"}, {0x026, "dabc", "div.b32"},       {0x027, "dpabCx", "div.b32"},
    {kDmul, "DAB", "mul.f64"},         {kDadd, "DAC", "add.f64"},          {kDsetp, "pqABx", "setp.f64"},
    {kDfma, "DABC", "fma.f64"},        {kHadd2, "dab", "add.f16x2"},       {kHfma2, "dabc", "fma.f16x2"},
    {kHmul2, "dab", "mul.f16x2"},      {0x033, "dabx", "set.lt.f16x2"},    {kHsetp2, "pqabx", "setp.f16x2"},
    {kHfma2MmaOrIadd, "dabc", "fma.f16x2"}, {kViadd, "dab", "add.s32"},    {kF2fp, "dabc", "cvt.f16.f32"},
    {0x040, "dabx", "min.f16x2"},      {0x045, "db", "mul.f32"},           {kViaddmnmx, "dabcx", "min.s32"},
    {kVimnmx, "dpqabx", "min.s32"},      {kUldc, "m", "ld.const"},           {kUldcIndexed, "m", "ld.const"},
    {0x0bd, "dpb", "div.b32"},         {0x0bf, "db", "div.b32"},           {kR2ur, "udpa", "mov.b32"},
    {0x100, "dpb", "div.b32"},         {0x101, "db", "div.b32"},           {0x102, "pab", "setp.f32"},
    {kF2f, "wdb", "cvt"},              {0x105, "wdb", "mul.f32"},          {0x106, "wdb", "mul.f32"},
    {0x107, "wdb", "mul.f32"},         {kMufu, "db", "mul.f32"},           {0x109, "db", "div.b32"},
    {kF2fWide, "wdb", "cvt"},          {0x111, "wdb", "mul.f32"},          {kI2fWide, "wdb", "mul.f32"},
    {0x113, "wdb", "mul.f32"},         {kNop, "", ""},                     {kS2r, "d", "mov.b32"},
    {0x11b, "", ""},                   {kBar, "", "bar.sync"},             {0x141, "", ""},
    {0x142, "x", ""},                  {kCallAbsolute, "A", "call"},       {kCallRelative, "x", "bra"},
    {kBssy, "", ""},                   {0x146, "", ""},                    {kBra, "x", "bra"},
    {kWarpsync, "", "bar.warp.sync"},  {kExit, "x", "exit"},               {kRet, "Ax", "bra"},
    {kBpt, "", "trap"},                {0x15d, "b", "nanosleep"},          {kLd, "m", "ld"},
    {kLdg, "m", "ld.global"},          {kLdc, "m", "ld.const"},            {kLdl, "m", "ld.local"},
    {kLds, "m", "ld.shared"},          {kSt, "m", "st"},                   {kStg, "m", "st.global"},
    {kStl, "m", "st.local"},           {kSts, "m", "st.shared"},           {kShfl, "dpa", "xor.b32"},
    {kAtom, "mp", "atom"},             {kAtomCas, "mp", "atom"},           {kAtoms, "m", "atom.shared"},
    {kAtomsCas, "m", "atom.shared"},   {kRed, "m", "red.global"},          {0x18f, "", ""},
    {kMembar, "", "fence.sc"},         {kFloatAtom, "mp", "atom"},         {kFloatAtomg, "mp", "atom.global"},
    {kFloatRed, "m", "red.global"},    {kAtomg, "mp", "atom.global"},      {kAtomgCas, "mp", "atom.global"},
    {0x1aa, "pA", "setp.b32"},         {0x1ab, "", ""},                    {kS2ur, "ud", "mov.b32"},
    {0x1c4, "uda", "div.b32"},         {0x14e, "D", "div.b32"},           {kBrx, "Ax", "bra"},
    {kImnmx, "dabx", "min.s32"},       {kOldR2ur, "udpa", "mov.b32"},     {kMatch, "dpa", "div.b32"},
};
// clang-format on

// These are the rows' opcodes plus 0x80, with uniform registers and predicates throughout.
constexpr std::array kUniformTwins{0x82, 0x83, 0x84, 0x87, 0x8c, 0x90, 0x91, 0x92,
                                   0x96, 0x99, 0x9a, 0x9b, 0x9c, 0xa4, 0xa5};
constexpr int kUniformVote = 0x86;

Declined not_understood(Word word) {
  return Declined{formatted("it has an instruction that detshim does not know, {:#x}", word.bits(0, 12))};
}

class Reader {
 public:
  Reader(Decoded& into, const Generation& generation)
      : out_(into), word_(into.word), generation_(generation) {
    const bool is_twin = std::ranges::count(kUniformTwins, word_.opcode()) > 0;
    out_.opcode = word_.opcode() - (is_twin || word_.opcode() == kUniformVote ? 0x80 : 0);
    const Row* row = std::ranges::find(kRows, out_.opcode, &Row::opcode);
    if (row == std::end(kRows) || std::ranges::count(generation.lacks, out_.opcode) > 0)
      throw not_understood(word_);
    if (out_.opcode == kOldR2ur) out_.opcode = kR2ur;
    operands_ = row->operands;
    out_.ptx = row->ptx;
    is_uniform_ = is_twin || (out_.opcode >= kUldc && out_.opcode < kR2ur);
    has_uniform_result_ = is_uniform_ || has('u') || word_.opcode() == kUniformVote;
  }

  void read() {
    const int guard = word_.bits(12, 3);
    out_.never_runs = guard == kTruePredicate && word_.is_guarded();
    if (guard != kTruePredicate)
      out_.guard = {first_predicate(is_uniform_ || out_.opcode == kS2ur) + guard, word_.bits(15, 1) != 0};
    has('m') ? read_access() : read_arithmetic();
    read_predicates();
    // It counts words of four bytes from the next instruction.
    const std::int64_t high = static_cast<std::int64_t>(word_.halves[0]) >> 34;
    out_.distance = (generation_.splits_distances ? high * 256 + word_.d() : high) / 4 + 1;
  }

 private:
  [[nodiscard]] bool has(char letter) const { return operands_.find(letter) != std::string_view::npos; }
  [[nodiscard]] int count_of(char letter) const {
    return has(letter) ? 1 : has(static_cast<char>(letter - 'a' + 'A')) ? 2 : 0;
  }
  static int first_predicate(bool is_uniform) {
    return is_uniform ? kFirstUniformPredicate : kFirstPredicate;
  }

  [[nodiscard]] Operand registers(int at, int count, bool is_uniform) const {
    const int number = word_.bits(at, is_uniform ? 6 : 8);
    const int zero = is_uniform ? kZeroUniformRegister : kZeroRegister;
    if (number == zero || count == 0) return {};
    if (number + count > zero) throw not_understood(word_);
    return {number + (is_uniform ? kFirstUniformRegister : 0), count};
  }

  [[nodiscard]] Operand signed_by(Operand operand, int negates, int takes_absolute) const {
    operand.is_negated = word_.bits(negates, 1) != 0;
    operand.is_absolute = word_.bits(takes_absolute, 1) != 0;
    return operand;
  }

  void read_place_in_bank() {
    out_.bank = word_.bits(54, 5);
    out_.offset = static_cast<std::int16_t>(word_.bits(38, 16));
  }

  // The form says what bits 32 to 63 hold.
  Operand middle(int count) {
    const int form = word_.form();
    if (count == 0) return {};
    if (form == 2 || form == 4) return {.constant = static_cast<std::uint32_t>(word_.bits(32, 32))};
    // With bit 91, a uniform register would name the bank.
    if ((form == 3 || form == 5) && generation_.has_bank_operands && word_.bits(91, 1) == 0) {
      read_place_in_bank();
      return signed_by({kInBank, count}, 63, 62);
    }
    if (form != 1 && form != 6 && form != 7) throw not_understood(word_);
    return signed_by(registers(32, count, is_uniform_ || form != 1), 63, 62);
  }

  void read_arithmetic() {
    auto& [a, b, c] = out_.sources;
    const auto by_type = [this](int at) { return word_.bits(at, 2) == 3 ? 2 : 1; };
    const int results = has('w') ? by_type(75) : out_.opcode == kCs2r ? 1 + word_.bits(80, 1) : count_of('d');
    out_.result = registers(16, results, has_uniform_result_);
    a = signed_by(registers(24, count_of('a'), is_uniform_), 72, 73);
    const int form = word_.form();
    const bool has_c_in_middle = count_of('c') > 0 && (form == 2 || form == 3 || form == 7);
    const int last = count_of(has_c_in_middle ? 'b' : 'c');
    (has_c_in_middle ? c : b) = middle(has('w') ? by_type(84) : count_of(has_c_in_middle ? 'c' : 'b'));
    const bool is_packed = out_.ptx.ends_with("x2");
    (has_c_in_middle ? b : c) =
        signed_by(registers(64, last, is_uniform_), is_packed ? 84 : 75, is_packed ? 83 : 74);
    switch (out_.opcode) {
      case kShfl:
        if (form <= 2) b = registers(32, 1, false);
        if (form == 1 || form == 4) c = registers(64, 1, false);
        break;
      case kWarpsync:
        if (form == 1) a = registers(generation_.warp_mask_at, 1, false);
        break;
      case kBra:
        if (word_.bits(91, 1) != 0) a = registers(24, 1, true);
        [[fallthrough]];
      case kBrx:
      case kCallRelative:
        if (form != 4) throw not_understood(word_);
        break;
      case kMatch:
        // Not of pairs.
        if (word_.bits(73, 1) != 0) throw not_understood(word_);
        break;
      case kCallAbsolute:
        if (form != 1) throw not_understood(word_);
        break;
      case kBar:
        // Only a plain one with a fixed number.
        if (form != 5 || word_.bits(77, 3) != 0) throw not_understood(word_);
        break;
      default: break;
    }
  }

  // Returns whether it is a float atomic.
  bool read_float_type() {
    const FloatAtomics& atomics = generation_.float_atomics;
    const int opcode = out_.opcode;
    if (opcode != atomics.generic && opcode != atomics.global && opcode != atomics.reduction) return false;
    for (const DType type : FloatAtomics::kTypes) {
      const int wider = word_.bits(73, 4) - atomics.code_of(type);
      if (atomics.code_of(type) == FloatAtomics::kNone || wider < 0 ||
          wider >= (type == DType::f64 ? 1 : atomics.widths))
        continue;
      out_.opcode = opcode == atomics.generic  ? kFloatAtom
                    : opcode == atomics.global ? kFloatAtomg
                                               : kFloatRed;
      out_.float_type = type;
      out_.bytes = type == DType::f64 ? 8 : 4 << wider;
      return true;
    }
    if (!atomics.share_opcodes) throw not_understood(word_);
    return false;
  }

  void read_type() {
    if (read_float_type()) return;
    const int opcode = out_.opcode;
    const bool is_integer_atomic =
        word_.is_cas() || opcode == kAtom || opcode == kAtoms || opcode == kAtomg || opcode == kRed;
    if (word_.type() > (is_integer_atomic ? 3 : 6)) throw not_understood(word_);
    out_.bytes = is_integer_atomic  ? 4 << word_.type() / 2
                 : word_.type() < 4 ? 1 << word_.type() / 2
                                    : 4 * word_.width();
  }

  void read_access() {
    auto& [address, data, third] = out_.sources;
    read_type();
    const int words = (out_.bytes + 3) / 4;
    const std::string_view ptx = out_.ptx;
    const bool is_load = ptx.starts_with("ld");
    if (is_load || ptx.starts_with("atom")) out_.result = registers(16, words, is_uniform_);
    if (ptx == "ld.const") {
      if (word_.bits(78, 2) != 0) throw not_understood(word_);
      if (out_.opcode != kUldc) address = registers(24, 1, is_uniform_);
      return read_place_in_bank();
    }
    const bool is_global = !ptx.ends_with(".shared") && !ptx.ends_with(".local");
    address = registers(24, is_global ? 2 : 1, false);
    out_.offset = word_.bits(32, 32) >> 8;
    if (!is_load) data = registers(32, words, false);
    if (word_.is_cas()) third = registers(64, words, false);
    const bool has_uniform = word_.bits(91, 1) != 0;
    if (out_.opcode == kAtomsCas) {
      out_.gives_success = word_.bits(87, 2) == 3;
      if (has_uniform || (word_.bits(87, 2) != 0 && !out_.gives_success)) throw not_understood(word_);
    }
    if (has_uniform)
      (is_global ? out_.descriptor : third) = registers(is_load ? 32 : 64, is_global ? 2 : 1, true);
    if (generation_.scales_addresses && ptx.ends_with(".shared") && word_.bits(78, 2) != 0)
      out_.scale_log2 = word_.bits(78, 2) + 1;
    if (!is_global) return;
    // Without a descriptor, the uniform register would be part of the address.
    const bool is_atomic = !is_load && !ptx.starts_with("st");
    const bool is_bare = word_.is_cas() || (is_load && generation_.has_bare_loads && word_.form() == 1);
    const bool is_plain = is_bare ? !has_uniform
                                  : has_uniform && word_.bits(is_atomic ? 71 : 76, 1) != 0 &&
                                        word_.bits(ptx.starts_with("atom") ? 70 : 90, 1) != 0;
    const bool has_predicates =
        (out_.opcode == kLdg && word_.bits(81, 3) != kTruePredicate) || (is_load && word_.bits(64, 4) != 0);
    if (!is_plain || has_predicates || word_.bits(72, 1) == 0 || address.count == 0)
      throw not_understood(word_);
  }

  void read_predicates() {
    const auto note = [this](char letter, int at, std::vector<int>& list, bool is_uniform) {
      if (has(letter) && word_.bits(at, 3) != kTruePredicate)
        list.push_back(first_predicate(is_uniform) + word_.bits(at, 3));
    };
    const bool writes_uniform = is_uniform_ || word_.opcode() == kUniformVote;
    note('p', 81, out_.tests, writes_uniform);
    note('q', 84, out_.tests, writes_uniform);
    note('x', 87, out_.conditions, is_uniform_);
    note('y', 77, out_.conditions, is_uniform_);
    note('z', 68, out_.conditions, is_uniform_ || (out_.opcode == kPlop3 && word_.bits(67, 1) != 0));
    if (out_.opcode != kP2r && out_.opcode != kR2p) return;
    const Operand& mask = out_.sources[1];
    if (mask.count > 0) throw not_understood(word_);
    for (int predicate = 0; predicate < kTruePredicate; ++predicate) {
      if (mask.constant >> predicate & 1)
        (out_.opcode == kP2r ? out_.conditions : out_.tests)
            .push_back(first_predicate(is_uniform_) + predicate);
    }
  }

  Decoded& out_;
  Word word_;
  const Generation& generation_;
  std::string_view operands_;
  bool is_uniform_;
  bool has_uniform_result_;
};

void list_registers(const Operand& operand, std::vector<int>& list) {
  for (int i = 0; i < operand.count && !operand.is_in_bank(); ++i) list.push_back(operand.first + i);
}

}  // namespace

Decoded::Decoded(Word from, const Generation& generation) : word(from), opcode(from.opcode()) {
  Reader(*this, generation).read();
}

std::vector<int> Decoded::reads() const {
  std::vector<int> list = conditions;
  for (const Operand& source : sources) list_registers(source, list);
  if (guard) list.push_back(guard->predicate);
  return list;
}

std::vector<int> Decoded::writes() const {
  std::vector<int> list = tests;
  list_registers(result, list);
  return list;
}

// The compiler has several ways to write a move, so as to use all the units.
std::optional<Operand> Decoded::moved() const {
  const auto& [a, b, c] = sources;
  const bool is_product_zero = a.is_zero() || b.is_zero();
  switch (opcode) {
    case kMov: return b;
    case kR2ur: return a;
    case kImad:
      return is_product_zero && conditions.empty() && word.bits(74, 2) == 0 && !c.is_negated
                 ? std::optional(c)
                 : std::nullopt;
    case kHfma2MmaOrIadd: return a.is_zero() && b.is_zero() && c.count == 0 ? std::optional(c) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace detshim::sass
