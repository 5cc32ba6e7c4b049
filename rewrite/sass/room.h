// What a kernel leaves free for a patch, and what a patch must borrow from it.
#pragma once

#include <bitset>
#include <map>

#include "rewrite/sass/flow.h"
#include "rewrite/sass/scratch.h"

namespace detshim::sass {

inline constexpr int kStackPointer = 1;

bool is_borrowed(int predicate);

class Room {
 public:
  // `sites` get detours. Throws Declined.
  Room(const KernelCubin& cubin, const Flow& flow, const std::vector<const Step*>& sites, int most_registers);

  // The highest registers that fit and that the site does not use itself. Those that hold the kernel's values
  // are spilled below its stack.
  [[nodiscard]] Scratch scratch_at(const Step& site) const { return {firsts_.at(site.index)}; }
  [[nodiscard]] std::vector<Register> spilled_pairs(Scratch scratch) const;

  int registers = 0;
  int stack_bytes = 0;
  int descriptor = kZeroUniformRegister - 3;
  int barrier = 0;
  bool borrows_predicates = false;
  int barriers = 0;  // behind which the kernel may still be using what is borrowed
  // Instructions that use it late, and count on a later one's barrier. They need one of their own.
  std::vector<int> unguarded_writes, unguarded_reads;

 private:
  void place(const Step& site, int most_registers);
  void note_late_uses(const Step& step, const Generation& generation);

  std::bitset<kRegisters> borrowed_;
  int first_free_ = 0;
  std::map<int, int> firsts_;
};

}  // namespace detshim::sass
