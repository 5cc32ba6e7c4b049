// What a patched kernel does in the accumulator table: rewrite/accumulate/table.cuh, in few registers.
#pragma once

#include <map>

#include "rewrite/accumulate/job.h"
#include "rewrite/sass/scratch.h"

namespace detshim::sass {

class Routines {
 public:
  struct Setup {
    int extra;  // the offset of the kernel's last parameter
    unsigned vector_log2;
    unsigned meter_step;  // with one, adds also fill that parameter's Meter
  };

  Routines(Assembler& out, Scratch scratch, Setup setup) : out_(out), in_(scratch), setup_(setup) {}

  // Adds `value` to the sum for `address`.
  void deposit(DType type) { call(Task::deposit, type); }
  // Puts the sum for `address` in `value`, and leaves kWanted on only where its page is in the table.
  void search(DType type, bool discards) { call(discards ? Task::discard : Task::search, type); }
  // These three are those of Limbs.
  void add_to_limbs(DType type) { call(Task::add_to_limbs, type); }
  void total_limbs(DType type) { call(Task::total_limbs, type); }
  void clear_limbs(DType type) { call(Task::clear_limbs, type); }
  // Changes `held` and `spare`.
  void fail(Predicate lanes, rewriter::Failure why);

  // Writes those that were called.
  void finish();

 private:
  enum class Task : std::uint8_t { deposit, search, discard, add_to_limbs, total_limbs, clear_limbs };

  void call(Task task, DType type) { calls_[{task, type}].push_back(out_.call(in_.link)); }
  void load_field(Register to, std::size_t offset, int bytes = 4);
  void find_first_slot(DType type);
  void find_tag();
  void load_tag();
  void find_cell(DType type);
  void claim_slot(DType type);
  void step_on();
  void go_to_next_slot(int loop);
  void meter(DType type);
  void check_size();
  void add_with_error();
  void leave_first_slot();
  void add_now(DType type);
  void add_bfloats_by_swap();
  void write_deposit(DType type);
  void write_search(DType type, bool discards);
  void write(Task task, DType type);

  Assembler& out_;
  Scratch in_;
  Setup setup_;
  std::map<std::pair<Task, DType>, std::vector<int>> calls_;
};

}  // namespace detshim::sass
