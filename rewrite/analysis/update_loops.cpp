#include "rewrite/analysis/update_loops.h"

namespace detshim::ptx {
namespace {

bool is_swap(const Line& line) { return line.mnemonic().is("atom") && line.mnemonic().has("cas"); }

bool is_sum(const Line& line) { return line.float_type() && line.mnemonic().is_any({"add", "sub", "fma"}); }

// Everything that depends on the value in memory.
class Web {
 public:
  Web(const Code& code, const Flags& used) : code_(code), used_(used) {}

  std::optional<UpdateLoop> follow(int swap) {
    if (!add_swap(swap)) return std::nullopt;
    while (!pending_.empty()) {
      const Name name = pending_.back();
      pending_.pop_back();
      for (const int reader : code_.readers[name]) {
        if (!add_reader(reader)) return std::nullopt;
      }
    }
    for (const int index : steps_) {
      const auto type = code_.lines[index].float_type();
      if (is_sum(code_.lines[index])) has_sum_ = true;
      if (type && !code_.lines[index].mnemonic().is_any({"mov", "setp"}))
        loop_.adds = std::min(*type, loop_.adds.value_or(*type));
    }
    word_bytes_ = code_.lines[swap].bytes();
    const bool fits = loop_.adds ? has_sum_ && size_of(*loop_.adds) <= word_bytes_ : true;
    const auto is_allowed = [this](int index) { return allows(code_.lines[index]); };
    const auto is_sound = [this](int index) { return is_sound_swap(code_.lines[index]); };
    if (!fits || word_bytes_ < 2 || word_bytes_ > 8 || !std::ranges::all_of(steps_, is_allowed) ||
        !std::ranges::all_of(loop_.swaps, is_sound) || !has_no_other_writers()) {
      return std::nullopt;
    }
    return loop_;
  }

 private:
  void add_names(std::span<const Name> names, std::set<Name>& to) {
    for (const Name name : names) {
      if (to.insert(name).second) pending_.push_back(name);
    }
  }

  // The expected value must be a copy of what a load or a swap found.
  bool add_swap(int swap) {
    for (std::vector<int> sources{swap}; !sources.empty();) {
      const int index = sources.back();
      sources.pop_back();
      const Line& line = code_.lines[index];
      const bool is_copy = line.mnemonic().is("mov") || (line.mnemonic().is("cvt") && !line.float_type());
      if (!is_swap(line) && !is_copy && !line.mnemonic().is("ld")) return false;
      if (line.writes().size() != 1) return false;
      if (!(is_swap(line) ? loop_.swaps : is_copy ? copies_ : loop_.loads).insert(index).second) continue;
      if (!is_copy) add_names(line.writes(), values_);
      if (line.mnemonic().is("ld")) continue;
      for (const Name name : line.input(is_copy ? 0 : 1).names)
        sources.insert(sources.end(), code_.writers[name].begin(), code_.writers[name].end());
    }
    return true;
  }

  bool add_reader(int index) {
    const Line& line = code_.lines[index];
    if (is_swap(line)) return loop_.swaps.contains(index) || add_swap(index);
    const auto is_used = [this](Name name) { return used_[name]; };
    if (line.has_result && !line.address() && std::ranges::none_of(line.writes(), is_used)) return true;
    steps_.insert(index);
    if (line.address()) return false;
    add_names(line.writes(), line.mnemonic().is("setp") || line.mnemonic().has("pred") ? tests_ : values_);
    return true;
  }

  [[nodiscard]] bool is_old(const Operand& operand) const {
    return std::ranges::any_of(operand.names, [this](Name name) { return values_.contains(name); });
  }

  // In a sum, bits from elsewhere may enter through the addition alone.
  [[nodiscard]] bool may_join(const Operand& operand) const {
    const auto is_value = [this](Name name) { return values_.contains(name); };
    return !loop_.adds || std::ranges::all_of(operand.names, is_value);
  }

  [[nodiscard]] bool allows(const Line& line) const {
    const Mnemonic name = line.mnemonic();
    if (name.is("bra")) return true;
    if (line.guard && tests_.contains(*line.guard)) return false;
    if (name.has("pred")) return true;
    if (name.is("setp"))
      return name.has_any({"eq", "ne", "equ", "neu"}) && is_old(line.input(0)) && is_old(line.input(1));
    if (name.has_any({"sat", "relu", "satfinite", "rni", "rzi", "rmi", "rpi"})) return false;
    if (is_sum(line)) {
      const auto olds =
          std::ranges::count_if(line.inputs(), [this](const Operand& in) { return is_old(in); });
      return olds == 1 && (name.is("add") || is_old(line.input(name.is("sub") ? 0 : 2)));
    }
    if (name.is_any({"mov", "cvt"}))
      return std::ranges::all_of(line.inputs(), [this](const Operand& in) { return may_join(in); });
    // What is left takes a word apart and puts it together.
    if (loop_.adds && size_of(*loop_.adds) == word_bytes_ && word_bytes_ > 2) return false;
    if (name.is("and")) return true;
    if (name.is_any({"shl", "shr", "bfe"})) return !is_old(line.input(1));
    if (name.is("selp")) {
      const auto is_test = [this](Name condition) { return tests_.contains(condition); };
      return is_old(line.input(0)) && is_old(line.input(1)) &&
             std::ranges::none_of(line.input(2).names, is_test);
    }
    if (name.is_any({"prmt", "bfi"}) && is_old(line.input(2))) return false;
    return name.is_any({"or", "prmt", "bfi"}) && may_join(line.input(0)) && may_join(line.input(1));
  }

  [[nodiscard]] bool is_sound_swap(const Line& line) const {
    return line.bytes() == word_bytes_ && !is_old(line.input(0)) && is_old(line.input(1)) &&
           (!loop_.adds || is_old(line.input(2)));
  }

  [[nodiscard]] bool has_no_other_writers() const {
    return std::ranges::all_of(values_, [this](Name name) {
      return std::ranges::all_of(code_.writers[name], [this](int index) {
        return steps_.contains(index) || copies_.contains(index) || loop_.swaps.contains(index) ||
               loop_.loads.contains(index);
      });
    });
  }

  const Code& code_;
  const Flags& used_;
  UpdateLoop loop_;
  std::set<int> copies_;
  std::set<int> steps_;
  std::set<Name> values_;
  std::set<Name> tests_;  // predicates, which may only steer branches
  std::vector<Name> pending_;
  bool has_sum_ = false;
  int word_bytes_ = 0;
};

}  // namespace

std::optional<UpdateLoop> update_loop_at(const Code& code, const Flags& used_names, int swap) {
  return Web(code, used_names).follow(swap);
}

}  // namespace detshim::ptx
