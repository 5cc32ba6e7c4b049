#include "rewrite/sass/routines.h"

#include <bit>

#include "rewrite/sass/limbs.h"
#include "runtime/meter.h"

namespace detshim::sass {

using rewriter::Failure;
using rewriter::Job;

// In a tag's high half.
constexpr auto kBusy = static_cast<std::uint32_t>(rewriter::kBusy >> 32);

// The job starts the parameter.
void Routines::load_field(Register to, std::size_t offset, int bytes) {
  out_.load_parameter(to, setup_.extra + static_cast<int>(offset), bytes);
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
  static_assert(offsetof(Job, set_mask) % 8 == 0 && offsetof(Job, slot_mask) == offsetof(Job, set_mask) + 4);
  load_field(in_.held, offsetof(Job, sets_log2));
  load_field(in_.held + 1, offsetof(Job, launch_id) + 4);
  load_field(in_.spare, offsetof(Job, set_mask), 8);
  out_.load_descriptor();
  out_.shift_pair_right(in_.tag, in_.address, page_log2);
  out_.shift_right(in_.tag + 1, in_.address + 1, page_log2);
  out_.shift_right(in_.slot, in_.tag, in_.held);
  out_.logic(in_.tag + 1, in_.tag + 1, static_cast<unsigned>(type) << (rewriter::kKindShift - 32),
             in_.held + 1, kA | kB | kC);
  out_.multiply(in_.slot, in_.slot, Job::kShuffle);
  out_.shift_right(in_.slot, in_.slot, Job::kShuffleShift);
  out_.logic(in_.slot, in_.slot, in_.spare, in_.tag, (kA & kB) ^ kC);
  out_.logic(in_.slot, in_.slot, in_.spare + 1, kZero, kA & kB);
}

// Job::tag_index, as an address in `spare`. Changes `held`.
void Routines::find_tag() {
  load_field(in_.held, offsetof(Job, sets_log2));
  load_field(in_.held + 1, offsetof(Job, slot_mask));
  load_field(in_.spare, offsetof(Job, tags), 8);
  out_.shift_right(in_.held, in_.slot, in_.held);
  out_.multiply(in_.held, in_.slot, rewriter::kWays, in_.held);
  out_.logic(in_.held, in_.held, in_.held + 1, kZero, kA & kB);
  out_.multiply_add(in_.spare, in_.held, sizeof(rewriter::Word), in_.spare);
}

// Every lane loads, so that the kernel's earlier accesses have all read their registers by the end of it.
void Routines::load_tag() {
  find_tag();
  out_.load_pair(in_.held, in_.spare);
}

// cell_of, as an address in `spare`. Changes `held` in the lanes of kFound, which it is for.
void Routines::find_cell(DType type) {
  const unsigned elements = (rewriter::kPageCells - 1) * size_of(type);
  load_field(in_.spare, offsetof(Job, cells), 8);
  out_.when(kFound).logic(in_.held, in_.address, elements, kZero, kA & kB);
  if (setup_.vector_log2 > 0) {
    // A rotation is a shift of two copies.
    out_.when(kFound).multiply(in_.held, in_.held, rewriter::kPageCells + 1);
    out_.when(kFound).shift_right(in_.held, in_.held, setup_.vector_log2);
    out_.when(kFound).logic(in_.held, in_.held, elements, kZero, kA & kB);
  }
  out_.multiply_add(in_.spare, in_.slot, sizeof(rewriter::Word) * rewriter::kPageCells, in_.spare);
  out_.multiply_add(in_.spare, in_.held, sizeof(rewriter::Word) / size_of(type), in_.spare);
}

// kFound gets the lanes whose page has the slot, and the others keep its tag in `held`. Swaps of one word
// wait for each other, so of the lanes that want a free slot one asks, and all look again.
void Routines::claim_slot(DType type) {
  const int look = out_.here();
  load_tag();
  out_.test_pairs_equal(kOther, in_.held, kZero, kWanted);
  if_any(out_, kOther, [&] {
    out_.move(in_.held, ~0U);
    out_.when(kOther).move(in_.held, in_.slot);
    out_.read(in_.held + 1, Special::lower_lanes);
    out_.find_peers(in_.held, in_.held);
    out_.logic(in_.held, in_.held, in_.held + 1, kZero, kA & kB);
    out_.test(kOther, in_.held, Relation::equal, kZero, kOther);
    out_.move(in_.held + 1, kZero);
    out_.when(kOther).compare_and_swap(in_.held, in_.spare, in_.held, sizeof(rewriter::Word));
    out_.branch(look);
  });
  out_.test_pairs_equal(kFound, in_.held, in_.tag, kWanted);
  find_cell(type);
}

// Job::next_slot, by as many ways as `held` says.
void Routines::step_on() {
  load_field(in_.spare, offsetof(Job, sets_log2));
  load_field(in_.spare + 1, offsetof(Job, slot_mask));
  out_.shift_left(in_.held, in_.held, in_.spare);
  out_.add(in_.slot, in_.slot, in_.held);
  out_.logic(in_.slot, in_.slot, in_.spare + 1, kZero, kA & kB);
}

// It goes on after the last.
void Routines::go_to_next_slot(int loop) {
  out_.move(in_.held, Job::kWayStep);
  step_on();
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
  out_.shift_right(offset, offset, ceil_log2(setup_.meter_step));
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

void Routines::check_size() {
  const auto set = [this](double limit) {
    out_.move(in_.held + 1, static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(limit) >> 32));
  };
  out_.move(in_.held, kZero);
  set(rewriter::kGreatestAddend);
  out_.test_magnitudes(kOther, in_.value, Relation::greater, in_.held, kWanted);
  set(std::numeric_limits<double>::infinity());
  out_.test_magnitudes(kOther, in_.value, Relation::less, in_.held, kOther);
  if_any(out_, kOther, [this] { fail(kOther, Failure::huge_addend); });
}

// seems_busy and own_copy. `spare` has the cycles that the add took, and `held` the cell's old value in the
// lanes of kFound, and the tag in the others.
void Routines::leave_first_slot() {
  out_.test(kOther, in_.spare, Relation::greater, rewriter::Busy::kLongWaitCycles, kFound);
  out_.multiply(in_.spare, in_.held + 1, Job::kShuffle, in_.held);
  out_.shift_right(in_.spare, in_.spare, rewriter::Busy::kSampleShift);
  out_.test(kOther, in_.spare, Relation::equal, rewriter::Busy::kSample, kOther);
  out_.logic(in_.tries, in_.tag + 1, kBusy, kZero, kA | kB);
  out_.test(kFound, in_.held + 1, Relation::equal, in_.tries, !kFound);
  find_tag();
  out_.when(kOther).store(in_.spare, 4, in_.tries, 4);
  out_.read(in_.held, Special::multiprocessor);
  out_.logic(in_.held, in_.held, rewriter::Busy::kCopies - 1, kZero, kA & kB);
  out_.when(!kFound).move(in_.held, kZero);
  out_.add(in_.held, in_.held, 1);
  out_.multiply(in_.held, in_.held, Job::kWayStep);
  step_on();
}

void Routines::write_deposit(DType type) {
  if (setup_.meter_step > 0) meter(type);
  out_.test_magnitudes(kWanted, in_.value, Relation::unequal_or_nan, kZero, kWanted);
  if (type == DType::f64) check_size();
  find_first_slot(type);
  claim_slot(type);
  out_.read(in_.tries, Special::clock);
  add_with_error();
  // Nearly all adds end here.
  out_.read(in_.spare, Special::clock);
  out_.subtract(in_.spare, in_.spare, in_.tries);
  out_.test(kOther, in_.spare, Relation::at_most, rewriter::Busy::kLongWaitCycles, !kWanted);
  out_.any_lane(kOther, !kOther);
  const int done = out_.when(!kOther).branch();
  leave_first_slot();
  out_.move(in_.tries, rewriter::kWays);
  const int loop = out_.here();
  claim_slot(type);
  add_with_error();
  if_any(out_, kWanted, [&] {
    go_to_next_slot(loop);
    fail(kWanted, Failure::table_full);
    add_now(type);
  });
  out_.aim(done, out_.here());
}

// Nothing says that a sum which it meets was complete, so there is no call for an exact one.
void Routines::write_search(DType type, bool discards) {
  out_.move(in_.value, kZero);
  out_.move(in_.value + 1, kZero);
  if_any(out_, kWanted, [&] {
    out_.copy(kOther, !kAlways);
    find_first_slot(type);
    out_.move(in_.tries, rewriter::kWays);
    const int loop = out_.here();
    load_tag();
    out_.logic(in_.held + 1, in_.held + 1, ~kBusy, kZero, kA & kB);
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

void Routines::write(Task task, DType type) {
  Limbs limbs(out_, in_, setup_.extra + static_cast<int>(sizeof(rewriter::Extra)), type);
  switch (task) {
    case Task::deposit: return write_deposit(type);
    case Task::search:
    case Task::discard: return write_search(type, task == Task::discard);
    case Task::add_to_limbs: return limbs.add([this] { fail(kOther, Failure::missed_sum); });
    case Task::total_limbs: return limbs.total();
    case Task::clear_limbs: return limbs.clear();
  }
}

void Routines::finish() {
  for (const auto& [routine, calls] : calls_) {
    for (const int call : calls) out_.aim(call, out_.here());
    write(routine.first, routine.second);
    out_.move(in_.spare, in_.link);
    out_.move(in_.spare + 1, kZero);
    out_.return_to(in_.spare);
  }
}

}  // namespace detshim::sass
