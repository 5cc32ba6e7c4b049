// A patched kernel's exact sums in shared memory: rewrite/ptx/shared_sums.cuh, in few registers.
//
// Machine code does not say where one array ends, so all of a block's shared memory is taken for one, and its
// limbs follow it. One limb more has a bit for each infinity that was added, and both for a NaN.
#pragma once

#include <functional>

#include "rewrite/sass/scratch.h"

namespace detshim::sass {

// Each of these is for the element at `address`, in the lanes of kWanted.
class Limbs {
 public:
  // `size_at` is where the parameter bank has the size of the kernel's own shared memory.
  Limbs(Assembler& out, Scratch scratch, int size_at, DType type);

  // `value` has the addend's bits, with the sign at the top of a word. `stop` is for the lanes of kOther,
  // which add outside the block's memory.
  void add(const std::function<void()>& stop);
  // Into `value`, as a double. Keeps `tag`.
  void total();
  void clear();

 private:
  void find_first();
  void note_infinities(Register top, Register fraction);
  void add_piece(Register piece);

  Assembler& out_;
  Scratch in_;
  Register stride_;
  int size_at_;
  DType type_;
  int count_;
  int exponent_bits_;
  int fraction_bits_;
};

}  // namespace detshim::sass
