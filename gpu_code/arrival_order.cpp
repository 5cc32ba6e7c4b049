#include "gpu_code/arrival_order.h"

#include <set>

namespace detshim {
namespace {

class TicketFlow {
 public:
  void follow(const Instruction& step) {
    using enum Instruction::Access;
    const bool in_value = has_ticket(step.inputs());
    const bool in_address = has_ticket(step.address());
    // A ticket that picks what is read or computed hands out work, and the same work is done in any order.
    if ((step.access == load && !step.is_shared && in_address) || (step.rounds() && in_value))
      hands_out_work_ = true;
    if (step.access == store) {
      // One thread often draws for its block.
      if (step.is_shared && in_value) is_in_shared_ = true;
      if (in_address ? !in_value && !step.inputs().empty() : in_value && !step.is_shared)
        places_a_value_ = true;
    }
    // A semaphore only asks whether it is the last. Its registers and shared memory then hold other things.
    if (step.kind == Instruction::Kind::equality_test && in_value) {
      tickets_.clear();
      is_in_shared_ = false;
    }
    if (step.is_test() &&
        std::ranges::any_of(step.inputs(), [this](Name name) { return exchanged_.contains(name); }))
      is_locked_ = true;
    if (is_locked_ && step.rounds()) rounds_under_lock_ = true;

    const bool passes_on = step.access == none
                               ? in_value && !step.is_test()
                               : step.access == load && step.is_shared && (is_in_shared_ || in_address);
    mark(tickets_, step, draws_ticket(step) || passes_on);
    mark(exchanged_, step, step.access == exchange);
  }

  [[nodiscard]] Finding finding() const {
    if (rounds_under_lock_) return kLockedArithmetic;
    return places_a_value_ && !hands_out_work_ ? kSlots : Finding{};
  }

 private:
  static void mark(std::set<Name>& names, const Instruction& step, bool is_among) {
    for (const Name name : step.writes) {
      if (is_among) {
        names.insert(name);
      } else if (!step.guard) {
        names.erase(name);
      }
    }
  }

  [[nodiscard]] bool has_ticket(Names names) const {
    return std::ranges::any_of(names, [this](Name name) { return tickets_.contains(name); });
  }

  std::set<Name> tickets_;
  std::set<Name> exchanged_;
  bool is_in_shared_ = false;
  bool hands_out_work_ = false;
  bool places_a_value_ = false;
  bool is_locked_ = false;
  bool rounds_under_lock_ = false;
};

}  // namespace

Finding judge_tickets(std::span<const Instruction> code) {
  TicketFlow flow;
  for (const Instruction& step : code) flow.follow(step);
  return flow.finding();
}

bool may_look_back_over_floats(std::string_view symbol) {
  constexpr std::string_view kState = "ScanTileStateI";
  constexpr std::string_view kMangledIntegers = "abchijlmstxy";
  const std::size_t at = symbol.find(kState);
  return at != std::string_view::npos &&
         symbol.find_first_of(kMangledIntegers, at + kState.size()) != at + kState.size();
}

}  // namespace detshim
