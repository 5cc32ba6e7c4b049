// One instruction of machine code, from sm_70 on. NVIDIA does not publish the encoding: this is what nvdisasm
// shows.
#pragma once

#include <algorithm>

#include "gpu_code/bytes.h"

namespace detshim::sass {

// Without the three bits that give the operands' form.
// clang-format off
enum Opcode : std::uint16_t {
  kMov = 0x002, kP2r = 0x003, kR2p = 0x004, kCs2r = 0x005, kVote = 0x006, kSel = 0x007, kFsetp = 0x00b, kIsetp = 0x00c,
  kIadd3 = 0x010, kLea = 0x011, kLop3 = 0x012, kPrmt = 0x016, kImnmx = 0x017, kShf = 0x019, kPlop3 = 0x01c,
  kFmul = 0x020, kFadd = 0x021, kFfma = 0x023, kImad = 0x024, kImadWide = 0x025,
  kDmul = 0x028, kDadd = 0x029, kDsetp = 0x02a, kDfma = 0x02b,
  kHadd2 = 0x030, kHfma2 = 0x031, kHmul2 = 0x032, kHsetp2 = 0x034, kHfma2MmaOrIadd = 0x035, kViadd = 0x036, kF2fp = 0x03e,
  kViaddmnmx = 0x046, kVimnmx = 0x048,
  kFmul2 = 0x04a, kFfma2 = 0x049, kFadd2 = 0x04b, kFirstUniform = 0x050, kUldc = 0x0b9, kUldcIndexed = 0x0bb, kR2ur = 0x0ca,
  kFirstConversion = 0x100, kF2f = 0x104, kMufu = 0x108, kF2fWide = 0x110, kI2fWide = 0x112, kLastConversion = 0x113, kNop = 0x118, kS2r = 0x119,
  kBar = 0x11d, kFirstControl = 0x140, kCallAbsolute = 0x143, kCallRelative = 0x144, kBssy = 0x145, kBra = 0x147, kWarpsync = 0x148, kBrx = 0x149,
  kExit = 0x14d, kRet = 0x150, kBpt = 0x15c,
  kLd = 0x180, kLdg = 0x181, kLdc = 0x182, kLdl = 0x183, kLds = 0x184, kSt = 0x185, kStg = 0x186, kStl = 0x187, kSts = 0x188,
  kShfl = 0x189, kAtom = 0x18a, kAtomCas = 0x18b, kAtoms = 0x18c, kAtomsCas = 0x18d, kRed = 0x18e, kMembar = 0x192,
  kMatch = 0x1a1, kAtomg = 0x1a8, kAtomgCas = 0x1a9, kLdgsts = 0x1ae, kOldR2ur = 0x1c2, kS2ur = 0x1c3,
  // From sm_90 on
  kFloatAtom = 0x1a2, kFloatAtomg = 0x1a3, kFloatMulticastLoad = 0x1a5, kFloatRed = 0x1a6,
  kTensorReduce = 0x1b6, kBulkReduce = 0x1bb,
};
// clang-format on

inline constexpr int kZeroRegister = 255;
inline constexpr int kTruePredicate = 7;

struct Word {
  std::uint64_t halves[2];

  // A field has at most 32 bits, and lies in one half.
  [[nodiscard]] int bits(int first, int count) const {
    return static_cast<int>(halves[first / 64] >> first % 64 & ((1ULL << count) - 1));
  }
  [[nodiscard]] Word with(int first, int count, std::uint64_t value) const {
    const std::uint64_t mask = ((1ULL << count) - 1) << first % 64;
    Word changed = *this;
    changed.halves[first / 64] = (halves[first / 64] & ~mask) | (value << first % 64 & mask);
    return changed;
  }

  [[nodiscard]] int opcode() const { return bits(0, 9); }
  [[nodiscard]] int form() const { return bits(9, 3); }
  [[nodiscard]] bool is_guarded() const { return bits(12, 4) != kTruePredicate; }
  [[nodiscard]] int d() const { return bits(16, 8); }
  [[nodiscard]] int a() const { return bits(24, 8); }
  [[nodiscard]] int b() const { return bits(32, 8); }
  [[nodiscard]] int c() const { return bits(64, 8); }
  [[nodiscard]] int type() const { return bits(73, 3); }
  [[nodiscard]] bool adds() const { return bits(87, 3) == 0; }
  [[nodiscard]] int width() const { return std::max(2 * (type() - 4), 1); }  // of a load, in registers
  [[nodiscard]] bool is_cas() const {
    return opcode() == kAtomCas || opcode() == kAtomsCas || opcode() == kAtomgCas;
  }
};

inline Word word_at(Bytes code, std::size_t index) {
  Word word{};
  std::memcpy(&word, code.data() + index * sizeof(Word), sizeof(Word));
  return word;
}

}  // namespace detshim::sass
