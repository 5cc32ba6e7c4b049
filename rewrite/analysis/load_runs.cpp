#include "rewrite/analysis/load_runs.h"

#include "gpu_code/ptx_tokens.h"
#include "rewrite/analysis/independent_threads.h"

namespace detshim::ptx {
namespace {

// Follows the registers of the lines that it is given, in order.
class Repeatable {
 public:
  bool add(const Instruction& step, bool is_load) {
    const auto any_in = [](Names names, const std::set<Name>& set) {
      return std::ranges::any_of(names, [&set](Name name) { return set.contains(name); });
    };
    // In the first run a loaded value may lack its sum, so it must not decide what is read or kept.
    if (any_in(step.steering(), loaded_)) return false;
    for (const Name name : step.reads) {
      if (!set_.contains(name)) given_.insert(name);
    }
    if (any_in(step.writes, given_)) return false;
    if (!step.guard) set_.insert(step.writes.begin(), step.writes.end());
    if (is_load || any_in(step.reads, loaded_)) loaded_.insert(step.writes.begin(), step.writes.end());
    return true;
  }

 private:
  std::set<Name> given_;  // read before it was set
  std::set<Name> set_;
  std::set<Name> loaded_;
};

class Finder {
 public:
  explicit Finder(const Deferral& plan) : plan_(plan), code_(plan.code) {
    std::set<Text> targets;
    for (const Line& line : code_.lines) {
      has_table_ = has_table_ || line.mnemonic().is("brx");
      if (line.mnemonic().is("bra")) targets.insert(line.input(0).text);
    }
    const auto on_statement = [this](const Statement& statement) {
      if (statement.name.starts_with('.')) marks_.emplace(statement.text.data(), Mark::declaration);
    };
    read_body(plan.kernel.body.value(), on_statement, [&](Text mark) {
      if (mark == "{" || mark == "}")
        marks_.emplace(mark.data(), mark == "{" ? Mark::opening : Mark::closing);
      if (targets.contains(mark)) marks_.emplace(mark.data(), Mark::target);
    });
  }

  [[nodiscard]] std::vector<LoadRun> runs() const {
    std::vector<LoadRun> found;
    // A jump through a table may go to any label.
    for (int first = 0; first < std::ssize(code_.lines) && !has_table_; ++first) {
      if (!is_watched_load(first)) continue;
      LoadRun run = longest_from(first);
      if (run.loads.size() < 2) continue;
      first = run.loads.back();
      found.push_back(std::move(run));
    }
    return found;
  }

 private:
  enum class Mark : std::uint8_t { opening, closing, declaration, target };

  [[nodiscard]] bool is_watched_load(int index) const {
    const auto change = plan_.changes.find(index);
    return change != plan_.changes.end() && change->second.kind == Change::Kind::load &&
           change->second.is_only_watched() && !code_.lines[index].mnemonic().has("mmio");
  }

  [[nodiscard]] bool can_be_part(int index) const {
    const Mnemonic name = code_.lines[index].mnemonic();
    if (plan_.changes.contains(index)) return is_watched_load(index);
    if (name.is("ld")) return name.has_any({"param", "const"});
    // The carry is a register that no operand names.
    return (only_computes(name) || name.is("createpolicy")) && !name.has("cc") &&
           !name.is_any({"addc", "subc", "madc"});
  }

  // Follows the braces from the line before to this one.
  bool reaches(int index, int& depth) const {
    const auto end = marks_.lower_bound(code_.lines[index].text.data());
    for (auto mark = marks_.lower_bound(code_.lines[index - 1].text.data()); mark != end; ++mark) {
      depth += mark->second == Mark::opening ? 1 : mark->second == Mark::closing ? -1 : 0;
      if (depth < 0 || mark->second == Mark::target || (mark->second == Mark::declaration && depth == 0))
        return false;
    }
    return true;
  }

  [[nodiscard]] LoadRun longest_from(int first) const {
    LoadRun run;
    std::vector<int> loads;
    Repeatable registers;
    for (int index = first, depth = 0; index < std::ssize(code_.lines); ++index) {
      if ((index > first && !reaches(index, depth)) || !can_be_part(index) ||
          !registers.add(code_.instructions[index], is_watched_load(index)))
        break;
      if (!is_watched_load(index)) continue;
      loads.push_back(index);
      if (depth == 0) run = {from_to(code_.lines[first].text, code_.lines[index].text), loads};
    }
    return run;
  }

  const Deferral& plan_;
  const Code& code_;
  std::map<const char*, Mark> marks_;  // by where they are in the body
  bool has_table_ = false;
};

}  // namespace

std::vector<LoadRun> load_runs_in(const Deferral& plan) { return Finder(plan).runs(); }

}  // namespace detshim::ptx
