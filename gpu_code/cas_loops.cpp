#include "gpu_code/cas_loops.h"

namespace detshim {
namespace {

using Kind = Instruction::Kind;
using Registers = std::set<Name>;

bool any_in(Names names, const Registers& registers) {
  return std::ranges::any_of(names, [&](Name name) { return registers.contains(name); });
}

bool is(const Instruction& instruction, std::initializer_list<Kind> kinds) {
  return std::ranges::count(kinds, instruction.kind) > 0;
}
bool reads_memory(const Instruction& step) { return is(step, {Kind::load, Kind::atomic, Kind::cas}); }

// The reads of memory that the expected value comes from, nearest first.
std::vector<std::size_t> sources_of_expected(std::span<const Instruction> code) {
  std::vector<std::size_t> sources;
  Registers wanted(code.back().input(0).begin(), code.back().input(0).end());
  for (std::size_t at = code.size() - 1; at-- > 0 && !wanted.empty();) {
    const Instruction& step = code[at];
    if (!any_in(step.writes, wanted)) continue;
    if (reads_memory(step) || !step.guard) {
      for (const Name name : step.writes) wanted.erase(name);
    }
    if (reads_memory(step)) {
      sources.push_back(at);
    } else {
      wanted.insert(step.inputs().begin(), step.inputs().end());
    }
  }
  return sources;
}

// `code` runs from a read of the old value to the compare-and-swap.
Finding follow_old_value(std::span<const Instruction> code) {
  Registers derived(code[0].writes.begin(), code[0].writes.end());
  bool calls = false;
  bool compares = false;
  for (const Instruction& step : code.subspan(1, code.size() - 2)) {
    const bool uses_old = step.kind != Kind::atomic && any_in(step.inputs(), derived);
    if (uses_old && step.rounds()) return kLoopArithmetic;
    calls = calls || step.kind == Kind::call;
    compares = compares || (uses_old && step.kind == Kind::ordering_test);
    for (const Name name : step.writes) {
      if (uses_old) {
        derived.insert(name);
      } else if (!step.guard) {
        derived.erase(name);
      }
    }
  }
  // What is left is integer arithmetic, or a minimum or maximum.
  return !calls && (compares || any_in(code.back().input(1), derived)) ? Finding{} : kUnknownLoop;
}

// Accounts for everything that depends on the value in memory.
class Proof {
 public:
  Proof(const Dataflow& code, const Flags& used) : code_(code), all_(code.instructions), used_(used) {}

  std::optional<UpdateLoop> follow(int cas) {
    if (!add_cas(cas)) return std::nullopt;
    while (!pending_.empty()) {
      const Name name = pending_.back();
      pending_.pop_back();
      for (const int reader : code_.readers[name]) {
        if (!add_reader(reader)) return std::nullopt;
      }
    }
    bool has_sum = false;
    for (const int index : steps_) {
      const Instruction& step = all_[index];
      has_sum = has_sum || step.is_sum();
      if (step.float_type && step.kind != Kind::move && !step.is_test())
        loop_.adds = std::min(*step.float_type, loop_.adds.value_or(*step.float_type));
    }
    word_bytes_ = all_[cas].bytes;
    const bool fits = loop_.adds ? has_sum && size_of(*loop_.adds) <= word_bytes_ : true;
    const auto is_allowed = [this](int index) { return allows(all_[index]); };
    if (!fits || word_bytes_ < 2 || word_bytes_ > 8 || !std::ranges::all_of(steps_, is_allowed) ||
        !std::ranges::all_of(loop_.swaps, is_allowed) || !has_no_other_writers()) {
      return std::nullopt;
    }
    return loop_;
  }

 private:
  void add_names(Names names, Registers& to) {
    for (const Name name : names) {
      if (to.insert(name).second) pending_.push_back(name);
    }
  }

  // The expected value must be a copy of what a load or a compare-and-swap found.
  bool add_cas(int cas) {
    for (std::vector<int> sources{cas}; !sources.empty();) {
      const int index = sources.back();
      sources.pop_back();
      const Instruction& source = all_[index];
      const bool is_load = is(source, {Kind::load, Kind::private_load});
      const bool is_copy = source.kind == Kind::move || (source.kind == Kind::convert && !source.float_type);
      if ((source.kind != Kind::cas && !is_copy && !is_load) || source.writes.size() != 1) return false;
      if (!(is_load ? loop_.loads : is_copy ? copies_ : loop_.swaps).insert(index).second) continue;
      if (!is_copy) add_names(source.writes, values_);
      if (is_load) continue;
      for (const Name name : source.input(0))
        sources.insert(sources.end(), code_.writers[name].begin(), code_.writers[name].end());
    }
    return true;
  }

  bool add_reader(int index) {
    const Instruction& step = all_[index];
    if (step.kind == Kind::cas) return loop_.swaps.contains(index) || add_cas(index);
    if (!step.has_effect && !any_among(step.writes, used_)) return true;
    steps_.insert(index);
    add_names(step.writes, step.is_test() ? tests_ : values_);
    return !step.has_effect || is(step, {Kind::branch, Kind::logic});
  }

  // In a sum, bits from elsewhere may enter through the addition alone.
  [[nodiscard]] bool may_join(Names names) const {
    return !loop_.adds || std::ranges::all_of(names, [this](Name name) { return values_.contains(name); });
  }

  [[nodiscard]] bool allows(const Instruction& step) const {
    const auto old = [&](std::size_t input) { return any_in(step.input(input), values_); };
    if (step.guard && tests_.contains(*step.guard) && !is(step, {Kind::branch, Kind::cas})) return false;
    // The last four kinds take a word apart and put it together.
    const bool has_fields = !loop_.adds || size_of(*loop_.adds) != word_bytes_ || word_bytes_ <= 2;
    switch (step.kind) {
      case Kind::cas:
        return step.bytes == word_bytes_ && !any_in(step.steering(), values_) && old(0) &&
               (!loop_.adds || old(1));
      case Kind::branch:
      case Kind::logic: return true;
      case Kind::equality_test: return old(0) && old(1);
      case Kind::add: return old(0) != old(1);
      case Kind::subtract: return old(0) && !old(1);
      case Kind::multiply_add: return !old(0) && !old(1) && old(2);
      case Kind::move:
      case Kind::convert: return may_join(step.inputs());
      case Kind::mask: return has_fields;
      case Kind::shift: return has_fields && !old(1);
      case Kind::select: return has_fields && old(0) && old(1) && !any_in(step.input(2), tests_);
      case Kind::merge: return has_fields && may_join(step.input(0)) && may_join(step.input(1)) && !old(2);
      default: return false;
    }
  }

  [[nodiscard]] bool has_no_other_writers() const {
    return std::ranges::all_of(values_, [this](Name name) {
      return std::ranges::all_of(code_.writers[name], [this](int index) {
        return steps_.contains(index) || copies_.contains(index) || loop_.swaps.contains(index) ||
               loop_.loads.contains(index);
      });
    });
  }

  const Dataflow& code_;
  const std::vector<Instruction>& all_;
  const Flags& used_;
  UpdateLoop loop_;
  std::set<int> copies_;
  std::set<int> steps_;
  Registers values_;
  Registers tests_;  // predicates, which may only steer branches
  std::vector<Name> pending_;
  int word_bytes_ = 0;
};

}  // namespace

// An update loop reads the old value, makes the new one from it, and swaps. What lies between decides.
Finding judge_cas(std::span<const Instruction> code) {
  const std::vector<std::size_t> sources = sources_of_expected(code);
  if (sources.empty()) return kUnknownLoop;  // a lock, or a hash table's insert
  // A 16-bit compare-and-swap is itself a loop over the whole word, and the arithmetic is on an earlier read.
  const auto has_arithmetic = [code](std::size_t source) {
    return follow_old_value(code.subspan(source)).verdict == Verdict::nondeterministic;
  };
  return std::ranges::any_of(sources, has_arithmetic) ? kLoopArithmetic
                                                      : follow_old_value(code.subspan(sources[0]));
}

bool has_arithmetic_around_cas(const Dataflow& code) {
  const auto feeding = [&code](std::size_t input) {
    std::vector<Name> names;
    for (const Instruction& cas : code.instructions) {
      if (cas.kind == Kind::cas) names.insert(names.end(), cas.input(input).begin(), cas.input(input).end());
    }
    return code.spread(std::move(names), code.writers, [](const Instruction& step, Name) {
      return reads_memory(step) ? Names() : step.inputs();
    });
  };
  const Flags expected = feeding(0);
  const Flags stored = feeding(1);
  std::vector<Name> found;
  for (const Instruction& step : code.instructions) {
    if (reads_memory(step) && any_among(step.writes, expected))
      found.insert(found.end(), step.writes.begin(), step.writes.end());
  }
  const Flags old = code.spread(std::move(found), code.readers, [](const Instruction& step, Name name) {
    return !reads_memory(step) && std::ranges::count(step.inputs(), name) > 0 ? Names(step.writes) : Names();
  });
  return std::ranges::any_of(code.instructions, [&](const Instruction& step) {
    return step.rounds() && any_among(step.inputs(), old) && any_among(step.writes, stored);
  });
}

std::optional<UpdateLoop> update_loop_at(const Dataflow& code, const Flags& used_names, int cas) {
  return Proof(code, used_names).follow(cas);
}

}  // namespace detshim
