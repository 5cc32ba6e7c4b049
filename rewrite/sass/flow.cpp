#include "rewrite/sass/flow.h"

#include <map>
#include <unordered_map>

#include "base/declined.h"

namespace detshim::sass {
namespace {

// Bounds the time that a strange kernel can take.
constexpr std::size_t kMostSteps = 100'000;

bool transfers_control(Word word) {
  const int opcode = word.opcode();
  return opcode == kBra || opcode == kBrx || opcode == kCallRelative || opcode == kRet || opcode == kExit ||
         opcode == kBpt;
}

// Finds the steps, by following every path from the entry.
class Explorer {
 public:
  explicit Explorer(const KernelCubin& cubin)
      : generation_(cubin.generation),
        words_(cubin.words()),
        tables_(cubin.branch_targets),
        is_target_(words_.size() + 1) {
    for (const auto& [branch, target] : tables_) is_target_[inside(target)] = true;
    for (std::size_t index = 0; index < words_.size(); ++index) {
      if (words_[index].opcode() == kBra || words_[index].opcode() == kCallRelative)
        is_target_[inside(index + decoded(index).distance)] = true;
    }
    for (std::size_t index = 0; index < words_.size(); ++index) {
      if (words_[index].opcode() == generation_.float_atomics.generic || words_[index].opcode() == kAtomCas)
        leave_out_fallback(index);
    }
  }

  std::vector<Step> steps() {
    for (reach({}); !pending_.empty();) {
      const Place place = pending_.back();
      pending_.pop_back();
      follow(place, found_.at(place));
    }
    int count = 0;
    for (auto& [place, found] : found_) found.step = count++;
    std::vector<Step> steps;
    steps.reserve(found_.size());
    for (const auto& [place, found] : found_) {
      Step& step = steps.emplace_back(Step{place.index, place.call != 0, found.instruction});
      if (found.next) step.next = found_.at(*found.next).step;
      for (const Place jump : found.jumps) step.jumps.push_back(found_.at(jump).step);
    }
    return steps;
  }

 private:
  struct Place {
    int call = 0;  // in `returns_`
    int index = 0;

    auto operator<=>(const Place&) const = default;
  };
  struct Found {
    Decoded instruction;
    std::optional<Place> next{};
    std::vector<Place> jumps{};
    int step = 0;
  };

  [[nodiscard]] Decoded decoded(std::size_t index) const { return {words_[index], generation_}; }

  [[nodiscard]] int inside(std::int64_t index) const {
    if (index < 0 || index >= std::ssize(words_)) throw Declined("it runs beyond its own code");
    return static_cast<int>(index);
  }

  // An atomic on a generic address says whether that was global, and a branch then skips the code for shared
  // and local memory. The outline declines a kernel whose address could be shared.
  void leave_out_fallback(std::size_t index) {
    const Decoded atomic = decoded(index);
    if (atomic.opcode == kAtom || atomic.guard || atomic.tests.empty()) return;
    for (++index; index < words_.size() && !is_target_[index]; ++index) {
      const Decoded later = decoded(index);
      if (transfers_control(later.word) && later.guard && later.guard->predicate == atomic.tests[0])
        words_[index] = later.word.with(12, 3, kTruePredicate);
      if (transfers_control(later.word) || std::ranges::count(later.tests, atomic.tests[0]) > 0) return;
    }
  }

  // The compiler also calls to jump far. A real call has put the address to return to in a register.
  [[nodiscard]] bool expects_return(int call) const {
    const auto address = static_cast<std::uint32_t>((call + 1) * sizeof(Word));
    for (int index = call - 1; index >= 0 && !is_target_[index + 1]; --index) {
      if (words_[index].opcode() == kMov && decoded(index).sources[1].is(address)) return true;
    }
    return false;
  }

  Place reach(Place place) {
    if (!found_.contains(place)) {
      if (found_.size() == kMostSteps) throw Declined("it is too long to follow");
      found_.emplace(place, Found{decoded(inside(place.index))});
      pending_.push_back(place);
    }
    return place;
  }

  void follow(Place place, Found& found) {
    const Decoded& instruction = found.instruction;
    const Place after{place.call, place.index + 1};
    const bool asks_warp = instruction.opcode == kBra && instruction.word.bits(32, 2) != 0;
    if (!transfers_control(instruction.word) || instruction.never_runs ||
        instruction.word.bits(87, 4) == 15) {
      found.next = reach(after);
      return;
    }
    if (instruction.guard || !instruction.conditions.empty() || asks_warp) found.next = reach(after);
    if (instruction.opcode == kRet) {
      if (place.call == 0) throw Declined("it returns from a call that cannot be followed");
      found.jumps = {reach(returns_[place.call])};
    } else if (instruction.opcode == kBrx) {
      for (auto [entry, end] = tables_.equal_range(place.index); entry != end; ++entry)
        found.jumps.push_back(reach({place.call, entry->second}));
      if (found.jumps.empty()) throw Declined("it has a branch whose targets are not listed");
    } else if (instruction.opcode == kBra || instruction.opcode == kCallRelative) {
      Place target{place.call, inside(place.index + instruction.distance)};
      if (instruction.opcode == kCallRelative && expects_return(place.index)) {
        target.call = static_cast<int>(returns_.size());
        returns_.push_back(after);
      }
      found.jumps = {reach(target)};
    }
  }

  const Generation& generation_;
  std::vector<Word> words_;
  const std::multimap<int, int>& tables_;
  std::vector<bool> is_target_;
  std::vector<Place> returns_ = std::vector<Place>(1);
  std::map<Place, Found> found_;
  std::vector<Place> pending_;
};

// Joins each read with the writes that reach it.
class Namer {
 public:
  explicit Namer(std::vector<Step>& steps) : steps_(steps), before_(steps.size()) {
    for (int at = 0; at < std::ssize(steps); ++at) {
      if (const auto next = steps[at].next) before_[*next].push_back(at);
      for (const int jump : steps[at].jumps) before_[jump].push_back(at);
      if (steps[at].instruction.never_runs) continue;
      for (const int written : steps[at].instruction.writes())
        steps[at].writes.push_back({written, new_name()});
    }
    links_.reserve(steps.size());
    for (std::size_t at = 0; at < steps.size(); ++at) {
      Link& link = links_.emplace_back(Link{at > 0 && before_[at].size() == 1 ? before_[at][0] : -1});
      for (const Step::Named& write : steps[at].writes) link.writes |= bit_for(write.in_register);
    }
  }

  int name_all() {
    for (int at = 0; at < std::ssize(steps_); ++at) {
      Step& step = steps_[at];
      if (step.instruction.never_runs) continue;
      for (const int read : step.instruction.reads()) {
        const auto guard = step.instruction.guard;
        step.reads.push_back({read, new_name()});
        pending_.push_back(
            {at, false, step.reads.back(), guard && guard->predicate != read ? guard : std::nullopt});
      }
      while (!pending_.empty()) {
        const Search search = pending_.back();
        pending_.pop_back();
        look_back(search);
      }
      join_halves(step);
    }
    for (Step& step : steps_) {
      for (Step::Named& read : step.reads) read.name = root_of(read.name);
      for (Step::Named& write : step.writes) write.name = root_of(write.name);
    }
    return static_cast<int>(parents_.size());
  }

 private:
  struct Search {
    int at;
    bool is_after;  // that step
    Step::Named wanted;
    std::optional<Condition> holds;  // on the paths that matter, so that a write under it hides earlier ones
  };

  // A search passes most steps, and should not have to touch them.
  struct Link {
    int only_before;           // -1 where paths meet
    std::uint64_t writes = 0;  // registers share these bits
  };

  static std::uint64_t bit_for(int in_register) { return std::uint64_t{1} << in_register % 61; }

  int new_name() { return parents_.emplace_back(static_cast<int>(parents_.size())); }
  int root_of(int name) {
    while (parents_[name] != name) name = parents_[name] = parents_[parents_[name]];
    return name;
  }
  void join(int one, int other) { parents_[root_of(one)] = root_of(other); }

  // Whether nothing earlier can reach the read.
  bool is_hidden_by(const Step& step, Search& search) {
    bool is_last = false;
    for (const Step::Named& write : step.writes) {
      if (search.holds && search.holds->predicate == write.in_register) search.holds.reset();
    }
    const auto guard = step.instruction.guard;
    const bool is_known = guard && search.holds && search.holds->predicate == guard->predicate;
    for (const Step::Named& write : step.writes) {
      if (write.in_register != search.wanted.in_register || (is_known && guard != search.holds)) continue;
      join(search.wanted.name, write.name);
      is_last = !guard || is_known;
      if (guard && !search.holds) search.holds = {guard->predicate, !guard->is_negated};
    }
    return is_last;
  }

  void look_back(Search search) {
    if (search.is_after && is_hidden_by(steps_[search.at], search)) return;
    const auto find_what_matters = [&search] {
      return bit_for(search.wanted.in_register) | (search.holds ? bit_for(search.holds->predicate) : 0);
    };
    for (std::uint64_t matters = find_what_matters(); links_[search.at].only_before >= 0;) {
      search.at = links_[search.at].only_before;
      if ((links_[search.at].writes & matters) == 0) continue;
      if (is_hidden_by(steps_[search.at], search)) return;
      matters = find_what_matters();
    }
    const int condition = search.holds ? 1 + 2 * (search.holds->predicate - kFirstPredicate) +
                                             (search.holds->is_negated ? 1 : 0)
                                       : 0;
    const std::int64_t key =
        (std::int64_t{search.at} * kRegisters + search.wanted.in_register) * kRegisters + condition;
    const auto [known, is_new] = at_joins_.try_emplace(key, search.wanted.name);
    join(search.wanted.name, known->second);
    if (!is_new) return;
    for (const int earlier : before_[search.at])
      pending_.push_back({earlier, true, search.wanted, search.holds});
  }

  void join_halves(const Step& step) {
    const Decoded& instruction = step.instruction;
    if (!instruction.ptx.ends_with(".f64") && instruction.opcode != kF2fWide && !instruction.word.is_cas())
      return;
    const Operand& result = instruction.result;
    if (result.count == 2) join(step.name_written(result.first), step.name_written(result.first + 1));
    for (const Operand& source : std::span(instruction.sources).subspan(instruction.word.is_cas() ? 1 : 0)) {
      if (source.count == 2 && !source.is_in_bank())
        join(step.name_read(source.first), step.name_read(source.first + 1));
    }
  }

  std::vector<Step>& steps_;
  std::vector<std::vector<int>> before_;
  std::vector<Link> links_;
  std::vector<int> parents_;
  std::unordered_map<std::int64_t, int>
      at_joins_;  // a register's name where paths meet, under each condition
  std::vector<Search> pending_;
};

}  // namespace

int Step::name_read(int in_register) const {
  return std::ranges::find(reads, in_register, &Named::in_register)->name;
}

int Step::name_written(int in_register) const {
  return std::ranges::find(writes, in_register, &Named::in_register)->name;
}

Flow::Flow(const KernelCubin& cubin) : steps(Explorer(cubin).steps()), names(Namer(steps).name_all()) {}

}  // namespace detshim::sass
