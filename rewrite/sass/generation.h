// What differs between the generations of machine code that can be patched. Each entry is what ptxas emits
// for that target.
#pragma once

#include <array>
#include <span>

#include "base/dtype.h"
#include "gpu_code/machine_word.h"

namespace detshim::sass {

struct FloatAtomics {
  static constexpr std::array kTypes{DType::f16, DType::bf16, DType::f32, DType::f64};
  static constexpr int kNone = -1;

  // What stands from bit 73 on for an add of four bytes, or of a double.
  [[nodiscard]] constexpr int code_of(DType type) const {
    return codes[std::ranges::find(kTypes, type) - kTypes.begin()];
  }

  Opcode generic, global, reduction;
  std::array<int, 4> codes;  // by kTypes
  int widths;                // so many codes from each on are for vectors, each twice as wide as the last
  bool share_opcodes;        // with the integers'
};

struct Generation {
  // A cubin also runs on the later GPUs of its family.
  [[nodiscard]] constexpr bool runs_on(int gpu) const {
    return gpu / 10 == architecture / 10 && gpu >= architecture;
  }

  int architecture;
  bool needs_self_test;  // because no patch has run on such a GPU in detshim's own tests

  // In the parameter bank.
  int descriptor_offset;
  int parameters_offset;

  int shared_start;  // the address of a kernel's own shared memory, but for the top byte, which is its
                     // block's

  FloatAtomics float_atomics;
  std::span<const int> lacks;  // of the opcodes that the decoder knows
  int warp_mask_at;            // the bit at which a WARPSYNC names its register
  bool splits_distances;       // the low eight bits of a branch's stand apart
  bool has_bank_operands;      // arithmetic reads the constant banks itself
  bool has_bare_loads;         // with no descriptor
  bool scales_addresses;       // in shared memory
  bool has_slow_doubles;       // their time varies, so they need a barrier as well as a stall

  bool counts_registers_in_section;  // in the top byte of the code's sh_info, as well as in an attribute
  bool has_addends;                  // its relocations are .rela, and not .rel
  bool loads_constants_as_code;      // in one segment, and the table of segments last
};

inline constexpr std::array<int, 7> kNewInHopper{kViadd,     kViaddmnmx,  kVimnmx,  kR2ur,
                                                 kFloatAtom, kFloatAtomg, kFloatRed};
inline constexpr std::array<int, 2> kGoneInHopper{kImnmx, kOldR2ur};

// sm_80 has fast doubles, but its code must run on sm_86 too.
constexpr Generation ampere_or_ada(int architecture) {
  return {.architecture = architecture,
          .needs_self_test = true,
          .descriptor_offset = 0x118,
          .parameters_offset = 0x160,
          .shared_start = 0,
          .float_atomics = {kAtom, kAtomg, kRed, {4, FloatAtomics::kNone, 3, 6}, 1, true},
          .lacks = kNewInHopper,
          .warp_mask_at = 32,
          .splits_distances = false,
          .has_bank_operands = true,
          .has_bare_loads = true,
          .scales_addresses = true,
          .has_slow_doubles = true,
          .counts_registers_in_section = true,
          .has_addends = false,
          .loads_constants_as_code = true};
}

inline constexpr std::array kGenerations{
    ampere_or_ada(80), ampere_or_ada(86), ampere_or_ada(89),
    Generation{.architecture = 90,
               .needs_self_test = false,
               .descriptor_offset = 0x208,
               .parameters_offset = 0x210,
               .shared_start = 0x400,
               .float_atomics = {kFloatAtom, kFloatAtomg, kFloatRed, {0, 3, 9, 15}, 3, false},
               .lacks = kGoneInHopper,
               .warp_mask_at = 24,
               .splits_distances = true,
               .has_bank_operands = false,
               .has_bare_loads = false,
               .scales_addresses = false,
               .has_slow_doubles = false,
               .counts_registers_in_section = false,
               .has_addends = true,
               .loads_constants_as_code = false}};

// Throws Declined.
const Generation& generation_of(int architecture);

}  // namespace detshim::sass
