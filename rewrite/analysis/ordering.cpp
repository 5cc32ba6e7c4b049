#include "rewrite/analysis/ordering.h"

namespace detshim::ptx {
namespace {

bool is_fence(const Line& line) { return line.mnemonic().is_any({"membar", "fence"}); }

// Whether it is meant to meet another thread's access.
bool is_strong(const Line& line) {
  return line.address() && line.space() != Space::other &&
         (line.mnemonic().is_any({"atom", "red"}) ||
          line.mnemonic().has_any({"volatile", "relaxed", "acquire", "release", "mmio"}));
}

bool is_strong_in_block(const Line& line) { return is_strong(line) && line.space() != Space::global; }

Flags both(Flags a, const Flags& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = a[i] && b[i];
  return a;
}

bool meet(const Flags& a, const Flags& b) { return std::ranges::count(both(a, b), true) > 0; }

Flags values_from(const Code& code, std::initializer_list<Text> registers) {
  std::vector<Name> names;
  for (Name name = 0; name < std::ssize(code.spellings); ++name) {
    if (is_one_of(code.spellings[name], registers)) names.push_back(name);
  }
  return code.computed_from(names);
}

// One thread may look, and tell the others through shared memory or a barrier.
bool can_steer(const Code& code, const Line& read) {
  const Flags values = code.computed_from(read.writes());
  return std::ranges::any_of(code.lines, [&](const Line& line) {
    const bool passes_on = is_barrier(line) || line.mnemonic().is("brx") ||
                           (line.mnemonic().is("st") && line.space() != Space::global);
    const auto is_read = [&](const Operand& input) { return !input.is_address && input.is_among(values); };
    return (line.guard && values[*line.guard]) || (passes_on && std::ranges::any_of(line.inputs(), is_read));
  });
}

bool may_wait(const Code& code, int index) {
  const Line& line = code.lines[index];
  const Mnemonic name = line.mnemonic();
  Flags itself(code.lines.size());
  itself[index] = true;
  if (name.is("nanosleep") || (is_fence(line) && publishes(line))) return code.after(itself)[index];
  if (!line.has_result || line.space() == Space::shared) return false;
  // A compare-and-swap that expects what it found before always gets through.
  if (name.has("cas") && line.input(1).is_among(code.computed_from(line.writes()))) return false;
  Flags moves_on(code.lines.size());
  if (!is_strong(line)) {
    // Plain data is read past the first cache too, but not again and again from one place.
    for (const Name base : line.input(0).names) {
      for (const int writer : code.writers[base]) moves_on[writer] = true;
    }
  }
  return can_steer(code, line) && code.after(itself, moves_on)[index];
}

}  // namespace

bool is_barrier(const Line& line) { return line.mnemonic().is_any({"bar", "barrier", "mbarrier"}); }

bool publishes(const Line& line) {
  const Mnemonic name = line.mnemonic();
  if (name.has("cta") || line.space() == Space::shared) return false;
  return is_fence(line) || name.has_any({"release", "acq_rel"}) ||
         (name.is("barrier") && name.has("cluster"));
}

Flags later_than(const Code& code, const Flags& updates) {
  const Flags later = code.after(updates);
  const bool meets_barrier = meet(later, code.lines_that(is_barrier));
  bool tells_block = false;
  for (std::size_t index = 0; index < updates.size(); ++index) {
    const Line& line = code.lines[index];
    tells_block =
        tells_block || (later[index] && !updates[index] && (is_fence(line) || is_strong_in_block(line)));
  }
  Flags starts = updates;
  for (std::size_t index = 0; index < starts.size(); ++index) {
    const Line& line = code.lines[index];
    if ((meets_barrier && is_barrier(line)) || (tells_block && is_strong_in_block(line) && line.has_result))
      starts[index] = true;
  }
  return code.after(starts);
}

std::vector<Flags> phases_of(const Code& code) {
  const Flags barriers = code.lines_that(is_barrier);
  std::vector<Flags> phases;
  for (int start = 0; start < std::ssize(code.lines); ++start) {
    if (start == 0 || barriers[start - 1]) phases.push_back(code.from({start}, barriers));
  }
  return phases;
}

Flags signals_in(const Code& code, const Flags& later, const Flags& used_names) {
  const Flags per_thread = values_from(code, {"%tid", "%laneid", "%warpid"});
  const Flags past_barrier = code.after(both(code.lines_that(is_barrier), later));
  Flags signals(code.lines.size());
  for (std::size_t index = 0; index < signals.size(); ++index) {
    const Line& line = code.lines[index];
    const Mnemonic name = line.mnemonic();
    if (!later[index] || !is_strong(line) || name.is("ld") || line.space() == Space::shared) continue;
    // Counts, minima and maxima are often kept beside sums. A block that counts itself off is another matter.
    const bool is_statistic = name.has_any({"add", "inc", "min", "max"}) && !name.has("sys") &&
                              !(line.has_result && line.operands[0].is_among(used_names)) &&
                              (!past_barrier[index] || line.input(0).is_among(per_thread));
    signals[index] = !is_statistic && !name.has("cas");
  }
  return signals;
}

Flags waits_in(const Code& code) {
  Flags waits(code.lines.size());
  for (int index = 0; index < std::ssize(code.lines); ++index) {
    const Line& line = code.lines[index];
    const Mnemonic name = line.mnemonic();
    if (is_strong(line) || is_fence(line) || name.is("nanosleep") ||
        (name.is("ld") && name.has_any({"cg", "cv"})))
      waits[index] = may_wait(code, index);
  }
  return waits;
}

Flags grid_barrier_in(const Code& code) {
  const Flags workspace = values_from(code, {"%envreg1", "%envreg2"});
  return code.lines_that(
      [&](const Line& line) { return line.address() && line.address()->is_among(workspace); });
}

}  // namespace detshim::ptx
