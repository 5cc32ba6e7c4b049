#include "rewrite/sass/detours.h"

#include "base/declined.h"
#include "rewrite/sass/room.h"
#include "rewrite/sass/routines.h"

namespace detshim::sass {
namespace {

using Kind = ptx::Change::Kind;
using rewriter::Failure;

Register register_of(const Operand& operand) { return operand.count == 0 ? kZero : Register{operand.first}; }

// Whether an access that meets a sum can be given the effect that it would have had.
bool is_mendable(const Decoded& access, Kind kind, DType type) {
  const bool is_signed = access.bytes == 2 && access.word.type() % 2 == 1;
  return kind != Kind::other && access.bytes >= size_of(type) && (kind == Kind::store || !is_signed);
}

std::vector<const Step*> sites_of(const Flow& flow, const Outline& outline, const ptx::Deferral& plan,
                                  Variant variant) {
  std::vector<const Step*> sites;
  for (const auto& [line, change] : plan.changes) {
    if (variant.has_detour_for(change)) sites.push_back(&flow.steps[outline.steps[line]]);
  }
  return sites;
}

class Detours {
 public:
  Detours(const KernelCubin& cubin, const Flow& flow, const Outline& outline, const ptx::Deferral& plan,
          Variant variant)
      : cubin_(cubin),
        flow_(flow),
        outline_(outline),
        plan_(plan),
        variant_(variant),
        room_(cubin, flow, sites_of(flow, outline, plan, variant), variant.most_registers),
        out_(cubin.generation, cubin.words(), room_.barrier, room_.descriptor),
        types_(sum_types_of(plan)),
        vector_log2_(vector_log2_of(plan)) {}

  Patch patch() {
    for (const int index : room_.unguarded_writes)
      out_.code[index] = with_write_barrier(out_.code[index], room_.barrier);
    for (const int index : room_.unguarded_reads)
      out_.code[index] = with_read_barrier(out_.code[index], room_.barrier);
    for (const auto& [step, offset] : outline_.addresses) bind_address(flow_.steps[step], offset);
    for (const auto& [line, change] : plan_.changes) {
      if (variant_.has_detour_for(change)) add_detour(flow_.steps[outline_.steps[line]], change);
    }
    for (auto& [first, routines] : all_routines_) routines.finish();
    out_.pad();
    patch_.code = std::move(out_.code);
    patch_.registers = room_.registers;
    patch_.stack_bytes = room_.stack_bytes;
    patch_.extra_bytes = offset_of_window(plan_.windows.size()) - cubin_.extra_offset();
    return std::move(patch_);
  }

 private:
  [[nodiscard]] int offset_of_variable(std::size_t variable) const {
    return cubin_.extra_offset() +
           static_cast<int>(sizeof(rewriter::Extra) +
                            (2 * plan_.shared.size() + variable) * sizeof(rewriter::Word));
  }
  [[nodiscard]] int offset_of_window(std::size_t window) const {
    return offset_of_variable(plan_.variables.size() + window);
  }

  // The program's variables stay the original's, so their addresses come with each launch.
  void bind_address(const Step& step, int offset) {
    const int whole = offset / 8 * 8;
    const Address address = cubin_.address_at(whole);
    const auto variable = std::ranges::find(plan_.variables, address.symbol);
    if (variable == plan_.variables.end()) {
      patch_.addresses.insert(whole);
      return;
    }
    Word& word = out_.code[step.index];
    word = word.with(38, 16, offset_of_variable(variable - plan_.variables.begin()) + offset % 8)
               .with(54, 5, kParameterBank);
    const Operand& index = step.instruction.sources[0];
    if (step.instruction.ptx == "ld.const" && index.count > 0)
      word = word.with(24, 8, index.first < kFirstUniformRegister ? kZeroRegister : kZeroUniformRegister);
  }

  void add_detour(const Step& step, const ptx::Change& change) {
    const Decoded& access = step.instruction;
    if (step.is_in_subroutine)
      throw Declined("a function that is not inlined has its atomics, or may use its sums");
    if (access.sources[0].count != 2 && !access.ptx.ends_with(".shared"))
      throw Declined("it has an atomic of an unknown form");
    if (!change.is_update() && std::ranges::any_of(access.tests, is_borrowed))
      throw Declined("it has no predicates to spare");
    const Predicate guard =
        access.guard ? Predicate{access.guard->predicate - kFirstPredicate, access.guard->is_negated}
                     : kAlways;
    word_ = out_.code[step.index];
    in_ = room_.scratch_at(step);
    const Routines::Setup setup{cubin_.extra_offset(), vector_log2_,
                                variant_.is_metered ? narrowest_sum_of(plan_) : 0};
    routines_ = &all_routines_.try_emplace(in_.first, out_, in_, setup).first->second;
    const std::vector<Register> spilled = room_.spilled_pairs(in_);
    out_.divert(step.index);
    out_.wait_for(room_.barriers);
    out_.spill({kStackPointer}, spilled);
    if (room_.borrows_predicates) out_.save_predicates(in_.saved, kBorrowed);
    // kKept has the lanes that the detour works for, and kOther those that run the original.
    out_.copy(kKept, guard);
    if (change.kind == Kind::first_guess) {
      guess_zero(step);
    } else if (change.shared) {
      const DType type = plan_.shared[*change.shared].type;
      change.is_update() ? update_shared(step, type) : follow_shared(step, change, type);
    } else {
      change.is_update() ? update(step, change) : watch(step, change);
    }
    if (room_.borrows_predicates) out_.restore_predicates(in_.saved, kBorrowed);
    out_.fill({kStackPointer}, spilled);
    // An atomic on a generic address says that the address was global.
    if (change.is_update() && !access.tests.empty())
      out_.when(guard).copy({access.tests[0] - kFirstPredicate}, kAlways);
    out_.branch(step.index + 1);
  }

  void repeat(const Step& step, Predicate lanes, Word word, bool awaits_result) {
    patch_.moved[step.index] = out_.here();
    out_.when(lanes).repeat(word, awaits_result);
  }

  void find_address(const Decoded& access) {
    out_.move(in_.spare, access.offset);
    out_.multiply_add(in_.address, in_.spare, 1, register_of(access.sources[0]), true);
  }

  // Range::contains, for the lanes of kKept.
  void find_outside(Predicate to, std::size_t window) {
    out_.load_parameter(in_.held, offset_of_window(window), sizeof(rewriter::Range));
    out_.shift_pair_right(in_.spare, in_.address, rewriter::kGranuleLog2);
    out_.subtract(in_.spare, in_.spare, in_.held);
    out_.test(to, in_.spare, Relation::at_least, in_.held + 1, kKept);
  }

  void clear_result(const Decoded& access) {
    for (int part = 0; part < access.result.count; ++part)
      out_.when(kKept).move(register_of(access.result) + part, kZero);
  }

  // Into kWanted. Memory seems to hold zero, so a compare-and-swap succeeds once its loop expects that.
  void find_successes(const Decoded& swap) {
    for (int part = 0; part < swap.bytes / 4; ++part)
      out_.test(kWanted, register_of(swap.sources[1]) + part, Relation::equal, kZero,
                part == 0 ? kKept : kWanted);
  }

  // The load still runs: only its end shows that earlier accesses have read the registers that it overwrites.
  void guess_zero(const Step& step) {
    repeat(step, kKept, word_, true);
    clear_result(step.instruction);
  }

  // Outside its window an add is not deferred, because what reads there does not look for sums.
  void update(const Step& step, const ptx::Change& change) {
    const Decoded& access = step.instruction;
    const DType type = change.global.value();
    const bool swaps = change.kind == Kind::add_by_swap;
    const bool has_window = change.window && variant_.tests_windows;
    find_address(access);
    if (has_window) {
      find_outside(kOther, *change.window);
      out_.when(kOther).copy(kKept, !kAlways);
    }
    repeat(step, has_window ? kOther : !kAlways,
           access.tests.empty() ? word_ : word_.with(81, 3, kTruePredicate), access.result.count > 0);
    if (has_window) if_any(out_, kOther, [this] { routines_->fail(kOther, Failure::overlap); });
    for (int element = 0; element < access.bytes / size_of(type); ++element) {
      if (element > 0) out_.add(in_.address, in_.address, size_of(type));
      swaps ? find_successes(access) : out_.copy(kWanted, kKept);
      out_.widen(in_.value, register_of(access.sources[swaps ? 2 : 1]), element, type);
      routines_->deposit(type);
    }
    if (swaps) clear_result(access);
  }

  // The access goes out as it is, so that several loads are in flight, and is put right afterwards.
  void watch(const Step& step, const ptx::Change& change) {
    const Decoded& access = step.instruction;
    const bool is_load = change.kind == Kind::load;
    find_address(access);
    out_.copy(kOther, kKept);
    find_outside(kKept, change.window.value());
    Word word = word_;
    if (is_load && write_barrier_of(word) == kNoBarrier) word = with_write_barrier(word, room_.barrier);
    repeat(step, kOther, word, false);
    if_any(out_, kKept, [&] {
      if (is_load) out_.wait_for(barriers_of(word));
      for (const DType type : types_) look_for_sums(access, change.kind, type);
    });
  }

  // The elements of one access lie in one page, so a lane that finds no page for the first is done.
  void look_for_sums(const Decoded& access, Kind kind, DType type) {
    const int size = size_of(type);
    const bool can_mend = is_mendable(access, kind, type);
    out_.copy(kWanted, kKept);
    for (int element = 0; element < std::max(access.bytes / size, 1); ++element) {
      if (element > 0) out_.add(in_.address, in_.address, size);
      routines_->search(type, can_mend && kind == Kind::store);
      out_.test_magnitudes(kOther, in_.value, Relation::unequal_or_nan, kZero);
      if_any(out_, kOther, [&] {
        routines_->fail(kOther, can_mend ? Failure::race : Failure::missed_sum);
        if (can_mend && kind == Kind::load && access.result.count > 0)
          add_sum_to(register_of(access.result), element, type);
      });
    }
    out_.logic(in_.address, in_.address, -access.bytes, kZero, kA & kB);
  }

  void find_shared_address(const Decoded& access) {
    const Operand& uniform = access.sources[2];
    out_.shift_left(in_.address, register_of(access.sources[0]), access.scale_log2);
    out_.add(in_.address, in_.address, access.offset);
    if (access.word.is_cas() || uniform.count == 0) return;
    out_.move_uniform(in_.spare, uniform.first - kFirstUniformRegister);
    out_.add(in_.address, in_.address, in_.spare);
  }

  // Shared memory has no float atomics, so this is a compare-and-swap.
  void update_shared(const Step& step, DType type) {
    const Decoded& swap = step.instruction;
    const Register addends = register_of(swap.sources[2]);
    find_shared_address(swap);
    repeat(step, !kAlways, word_, true);
    for (int element = 0; element < swap.bytes / size_of(type); ++element) {
      if (element > 0) out_.add(in_.address, in_.address, size_of(type));
      find_successes(swap);
      const Register from = addends + element * size_of(type) / 4;
      if (size_of(type) == 2) out_.permute(in_.value, from, kZero, element % 2 == 0 ? 0x1044 : 0x3244);
      for (int part = 0; part < size_of(type) / 4; ++part) out_.move(in_.value + part, from + part);
      routines_->add_to_limbs(type);
    }
    find_successes(swap);
    clear_result(swap);
    if (swap.gives_success && swap.result.count > 0) out_.when(kWanted).move(register_of(swap.result), 1);
  }

  void follow_shared(const Step& step, const ptx::Change& change, DType type) {
    const Decoded& access = step.instruction;
    find_shared_address(access);
    repeat(step, kKept, word_, access.result.count > 0);
    for (int element = 0; element < std::max(access.bytes / size_of(type), 1); ++element) {
      if (element > 0) out_.add(in_.address, in_.address, size_of(type));
      if (change.kind == Kind::store) {
        out_.copy(kWanted, kKept);
        routines_->clear_limbs(type);
        continue;
      }
      find_shared_sum(type, change.races_shared);
      out_.test_magnitudes(kOther, in_.value, Relation::unequal_or_nan, kZero);
      if_any(out_, kOther, [&] {
        if (!is_mendable(access, change.kind, type)) return routines_->fail(kOther, Failure::missed_sum);
        if (access.result.count > 0) add_sum_to(register_of(access.result), element, type);
      });
    }
  }

  // An add changes one limb after another, so a load that races looks until they rest.
  void find_shared_sum(DType type, bool races) {
    const auto remember = [this](Register sum) {
      for (const int part : {0, 1}) out_.move(in_.tag + part, sum + part);
    };
    if (races) remember(kZero);
    const int again = out_.here();
    out_.copy(kWanted, kKept);
    routines_->total_limbs(type);
    if (!races) return;
    out_.test_pairs_equal(kOther, in_.value, in_.tag, kAlways);
    if_any(out_, !kOther, [&] {
      routines_->fail(!kOther, Failure::race);
      remember(in_.value);
      out_.branch(again);
    });
  }

  // In the lanes of kOther.
  void add_sum_to(Register loaded, int element, DType type) {
    out_.widen(in_.held, loaded, element, type);
    out_.add_doubles(in_.value, in_.value, in_.held);
    out_.narrow(in_.held, in_.value, type);
    const Register to = loaded + element * size_of(type) / 4;
    if (size_of(type) == 2)
      return out_.when(kOther).permute(to, to, in_.held, element % 2 == 0 ? 0x3254 : 0x5410);
    for (int part = 0; part < size_of(type) / 4; ++part) out_.when(kOther).move(to + part, in_.held + part);
  }

  const KernelCubin& cubin_;
  const Flow& flow_;
  const Outline& outline_;
  const ptx::Deferral& plan_;
  Variant variant_;
  Room room_;
  Assembler out_;
  std::map<int, Routines> all_routines_;  // by their first register
  // These are the current detour's.
  Word word_{};  // with any barrier that it was given
  Scratch in_{0};
  Routines* routines_ = nullptr;
  std::set<DType> types_;
  unsigned vector_log2_;
  Patch patch_{};
};

}  // namespace

Patch patch_for(const KernelCubin& cubin, const Flow& flow, const Outline& outline, const ptx::Deferral& plan,
                Variant variant) {
  return Detours(cubin, flow, outline, plan, variant).patch();
}

}  // namespace detshim::sass
