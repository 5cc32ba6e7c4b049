// What a patched kernel does in the accumulator table: rewrite/accumulate/table.cuh, in few registers.
//
// A lane that has nothing to do comes along with its predicate off, and every branch follows a vote. So a
// patch never splits a warp, and the kernel's shuffles and barriers find the lanes that they would have.
#pragma once

#include <map>

#include "rewrite/accumulate/job.h"
#include "rewrite/sass/assembler.h"

namespace detshim::sass {

// The registers of a detour, from a multiple of four on.
struct Scratch {
  static constexpr int kCount = 14;

  int first;
  // Pairs
  Register held{first};
  Register tag{first + 2};
  Register value{first + 4};
  Register spare{first + 6};
  Register address{first + 8};
  // Single ones
  Register slot{first + 10};
  Register tries{first + 11};
  Register link{first + 12};
  Register saved{first + 13};
};

// The predicates that a patch borrows. The compiler takes these last.
inline constexpr Predicate kWanted{3};  // the lanes for which a routine is called
inline constexpr Predicate kFound{4};
inline constexpr Predicate kOther{5};
inline constexpr Predicate kKept{6};  // by all routines
inline constexpr std::uint32_t kBorrowed = 0x78;

class Routines {
 public:
  // `extra` is the offset of the kernel's last parameter. With a `meter_step`, adds also fill its Meter.
  Routines(Assembler& out, Scratch scratch, int extra, unsigned meter_step)
      : out_(out), in_(scratch), extra_(extra), meter_step_(meter_step) {}

  // Adds `value` to the sum for `address`.
  void deposit(DType type) { call(Task::deposit, type); }
  // Puts the sum for `address` in `value`, and leaves kWanted on only where its page is in the table.
  void search(DType type, bool discards) { call(discards ? Task::discard : Task::search, type); }
  // Changes `held` and `spare`.
  void fail(Predicate lanes, rewriter::Failure why);

  // Writes those that were called.
  void finish();

  // Changes kFound.
  template <class Steps>
  void if_any(Predicate lanes, const Steps& steps) {
    out_.any_lane(kFound, lanes);
    const int skip = out_.when(!kFound).branch();
    steps();
    out_.aim(skip, out_.here());
  }

 private:
  enum class Task : std::uint8_t { deposit, search, discard };

  void call(Task task, DType type) { calls_[{task, type}].push_back(out_.call(in_.link)); }
  void load_field(Register to, std::size_t offset, int bytes = 4);
  void find_first_slot(DType type);
  void load_tag();
  void find_cell(DType type);
  void go_to_next_slot(int loop);
  void meter(DType type);
  void add_with_error();
  void add_now(DType type);
  void add_bfloats_by_swap();
  void write_deposit(DType type);
  void write_search(DType type, bool discards);

  Assembler& out_;
  Scratch in_;
  int extra_;
  unsigned meter_step_;
  std::map<std::pair<Task, DType>, std::vector<int>> calls_;
};

}  // namespace detshim::sass
