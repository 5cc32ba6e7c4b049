#include "rewrite/sass/routines.h"

#include <bit>

#include "runtime/meter.h"

namespace detshim::sass {

using rewriter::Failure;
using rewriter::Job;

// The job starts the parameter.
void Routines::load_field(Register to, std::size_t offset, int bytes) {
  out_.load_parameter(to, extra_ + static_cast<int>(offset), bytes);
}

void Routines::fail(Predicate lanes, Failure why) {
  out_.load_descriptor();
  load_field(in_.spare, offsetof(Job, failures), 8);
  load_field(in_.held, offsetof(Job, kernel));
  out_.when(lanes).store(in_.spare, 4 * static_cast<int>(why), in_.held, 4);
}

// Job::tag_of and Job::first_slot.
void Routines::find_first_slot(DType type) {
  const unsigned page_log2 = rewriter::kPageLog2 + ceil_log2(size_of(type));
  out_.shift_pair_right(in_.tag, in_.address, page_log2);
  out_.shift_right(in_.tag + 1, in_.address + 1, page_log2);
  load_field(in_.spare, offsetof(Job, launch_id) + 4);
  out_.logic(in_.tag + 1, in_.tag + 1, static_cast<unsigned>(type) << (rewriter::kKindShift - 32), in_.spare,
             kA | kB | kC);
  load_field(in_.spare, offsetof(Job, sets_log2));
  out_.shift_right(in_.slot, in_.tag, in_.spare);
  out_.multiply(in_.slot, in_.slot, Job::kShuffle);
  out_.shift_right(in_.slot, in_.slot, Job::kShuffleShift);
  static_assert(offsetof(Job, set_mask) % 8 == 0 && offsetof(Job, slot_mask) == offsetof(Job, set_mask) + 4);
  load_field(in_.spare, offsetof(Job, set_mask), 8);
  out_.logic(in_.slot, in_.slot, in_.spare, in_.tag, (kA & kB) ^ kC);
  out_.logic(in_.slot, in_.slot, in_.spare + 1, kZero, kA & kB);
  out_.move(in_.tries, rewriter::kWays);
  out_.load_descriptor();
}

// Every lane loads, so that the kernel's earlier accesses have all read their registers by the end of it.
void Routines::load_tag() {
  load_field(in_.spare, offsetof(Job, tags), 8);
  out_.multiply_add(in_.spare, in_.slot, sizeof(rewriter::Word), in_.spare);
  out_.load_pair(in_.held, in_.spare);
}

// Its address, into `spare`.
void Routines::find_cell(DType type) {
  load_field(in_.spare, offsetof(Job, cells), 8);
  out_.multiply_add(in_.spare, in_.slot, sizeof(rewriter::Word) * rewriter::kPageCells, in_.spare);
  out_.logic(in_.held, in_.address, (rewriter::kPageCells - 1) << ceil_log2(size_of(type)), kZero, kA & kB);
  out_.multiply_add(in_.spare, in_.held, sizeof(rewriter::Word) / size_of(type), in_.spare);
}

// Job::next_slot. It goes on after the last.
void Routines::go_to_next_slot(int loop) {
  load_field(in_.spare, offsetof(Job, sets_log2));
  out_.move(in_.held, Job::kWayStep);
  out_.shift_left(in_.held, in_.held, in_.spare);
  out_.add(in_.slot, in_.slot, in_.held);
  load_field(in_.spare, offsetof(Job, slot_mask));
  out_.logic(in_.slot, in_.slot, in_.spare, kZero, kA & kB);
  out_.add(in_.tries, in_.tries, ~0U);
  out_.test(kFound, in_.tries, Relation::unequal, kZero);
  out_.when(kFound).branch(loop);
}

void Routines::meter(DType type) {
  constexpr std::size_t kMeter = offsetof(rewriter::Extra, grouping);
  const Register offset = in_.slot;
  load_field(in_.spare, kMeter + offsetof(Meter, begin), 8);
  out_.subtract(offset, in_.address, in_.spare);
  out_.multiply_add(in_.spare, offset, 1, in_.spare);
  out_.test_pairs_equal(kFound, in_.spare, in_.address, kWanted);
  load_field(in_.spare, kMeter + offsetof(Meter, bytes));
  out_.test(kFound, offset, Relation::less, in_.spare, kFound);
  out_.shift_right(offset, offset, ceil_log2(meter_step_));
  load_field(in_.spare, kMeter + offsetof(Meter, readings), 8);
  out_.multiply_add(in_.spare, offset, sizeof(Meter::Reading), in_.spare);
  out_.load_descriptor();
  static_assert(offsetof(Meter::Reading, magnitude) == 0);
  out_.magnitude_of_double(in_.held, in_.value);
  out_.when(kFound).add_to_memory(in_.spare, in_.held, DType::f64);
  out_.move(in_.held, 1);
  out_.when(kFound).add_integer_to_memory(in_.spare, offsetof(Meter::Reading, count), in_.held);
  out_.move(in_.held, static_cast<unsigned>(type));
  out_.when(kFound).store(in_.spare, offsetof(Meter::Reading, type), in_.held, sizeof(DType));
}

// In the lanes of kFound. What the cell lost to rounding is what they still have to add. Taking the greater
// term away first finds it with one pair of registers less than rounding_error needs.
void Routines::add_with_error() {
  const Register old = in_.held;
  const Register error = in_.spare;
  out_.when(kFound).fetch_and_add_double(old, in_.spare, in_.value);
  out_.add_doubles(error, old, in_.value);
  out_.test_magnitudes(kOther, old, Relation::at_least, in_.value);
  for (const bool is_old_greater : {true, false}) {
    const Predicate lanes = is_old_greater ? kOther : !kOther;
    out_.when(lanes).subtract_doubles(error, error, is_old_greater ? old : in_.value);
    out_.when(lanes).subtract_doubles(error, is_old_greater ? in_.value : old, error);
  }
  // An infinity or a NaN stays in the cell, and fails this test.
  out_.when(kFound).test_magnitudes(kWanted, error, Relation::at_most, in_.value);
  out_.when(kFound).test_magnitudes(kWanted, error, Relation::unequal, kZero, kWanted);
  out_.when(kFound).add_doubles(in_.value, error, kZero);
}

void Routines::add_now(DType type) {
  out_.narrow(in_.held, in_.value, type);
  out_.move(in_.spare + 1, in_.address + 1);
  out_.logic(in_.spare, in_.address, ~3U, kZero, kA & kB);
  if (size_of(type) == 2) {
    // The neighbour gets minus zero, which changes nothing.
    out_.logic(in_.held, in_.held, 0x8000'0000, kZero, kA | kB);
    out_.test(kFound, in_.spare, Relation::unequal, in_.address);
    out_.when(kFound).permute(in_.held, in_.held, kZero, 0x1032);
  }
  if (!out_.can_add_to_memory(type)) return add_bfloats_by_swap();
  out_.when(kWanted).add_to_memory(in_.spare, in_.held, type);
}

// The pair in `held`, to the address in `spare`. The first guess is zero.
void Routines::add_bfloats_by_swap() {
  const Register expected = in_.tag;
  const Register found = in_.slot;
  out_.move(found, kZero);
  const int loop = out_.here();
  out_.move(expected, found);
  out_.add_bfloat_pairs(expected + 1, in_.held, expected);
  out_.when(kWanted).compare_and_swap(found, in_.spare, expected, 4);
  out_.test(kWanted, found, Relation::unequal, expected, kWanted);
  out_.any_lane(kFound, kWanted);
  out_.when(kFound).branch(loop);
}

void Routines::write_deposit(DType type) {
  if (meter_step_ > 0) meter(type);
  out_.test_magnitudes(kWanted, in_.value, Relation::unequal_or_nan, kZero, kWanted);
  if (type == DType::f64) {
    const auto set = [this](double limit) {
      out_.move(in_.held + 1, static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(limit) >> 32));
    };
    out_.move(in_.held, kZero);
    set(rewriter::kGreatestAddend);
    out_.test_magnitudes(kOther, in_.value, Relation::greater, in_.held, kWanted);
    set(std::numeric_limits<double>::infinity());
    out_.test_magnitudes(kOther, in_.value, Relation::less, in_.held, kOther);
    if_any(kOther, [this] { fail(kOther, Failure::huge_addend); });
  }
  find_first_slot(type);
  const int loop = out_.here();
  load_tag();
  out_.test_pairs_equal(kFound, in_.held, kZero, kWanted);
  out_.when(kFound).compare_and_swap(in_.held, in_.spare, in_.held, sizeof(rewriter::Word));
  out_.test_pairs_equal(kFound, in_.held, kZero, kWanted);
  out_.test_pairs_equal(kOther, in_.held, in_.tag, kWanted);
  out_.when(kOther).copy(kFound, kAlways);
  find_cell(type);
  add_with_error();
  if_any(kWanted, [&] {
    go_to_next_slot(loop);
    fail(kWanted, Failure::table_full);
    add_now(type);
  });
}

// Nothing says that a sum which it meets was complete, so there is no call for an exact one.
void Routines::write_search(DType type, bool discards) {
  out_.move(in_.value, kZero);
  out_.move(in_.value + 1, kZero);
  if_any(kWanted, [&] {
    out_.copy(kOther, !kAlways);
    find_first_slot(type);
    const int loop = out_.here();
    load_tag();
    out_.test_pairs_equal(kFound, in_.held, in_.tag, kWanted);
    out_.when(kFound).copy(kOther, kAlways);
    find_cell(type);
    out_.when(kFound).load_pair(in_.held, in_.spare);
    out_.when(kFound).add_doubles(in_.value, in_.value, in_.held);
    if (discards) out_.when(kFound).store(in_.spare, 0, kZero, sizeof(rewriter::Word));
    go_to_next_slot(loop);
    out_.copy(kWanted, kOther);
  });
}

void Routines::finish() {
  for (const auto& [routine, calls] : calls_) {
    for (const int call : calls) out_.aim(call, out_.here());
    const auto [task, type] = routine;
    task == Task::deposit ? write_deposit(type) : write_search(type, task == Task::discard);
    out_.move(in_.spare, in_.link);
    out_.move(in_.spare + 1, kZero);
    out_.return_to(in_.spare);
  }
}

}  // namespace detshim::sass
