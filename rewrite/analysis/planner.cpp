#include "rewrite/analysis/planner.h"

#include "base/declined.h"
#include "gpu_code/cas_loops.h"
#include "gpu_code/ptx_scan.h"
#include "rewrite/analysis/observers.h"
#include "rewrite/analysis/ordering.h"

namespace detshim::ptx {
namespace {

using Kind = Change::Kind;

const Item& kernel_named(const Module& module, Text name) {
  const Item* item = module.find(name);
  if (!item || !item->body || item->kind != ".entry") throw Declined("its PTX is not at hand");
  return *item;
}

// Strings and tables that the compiler made, which nothing writes.
bool is_compilers_table(const Item& item) {
  return item.kind == ".global" && std::ranges::count(item.header, "=") > 0 &&
         std::ranges::any_of(std::array{"$str", "_$_str", "__cudart_", "__const_$", "__unnamed_"},
                             [&item](Text start) { return item.name.starts_with(start); });
}

// As a minimum or an integer sum does, which the scanner can judge. An assignment only masks the old value,
// and the scanner would call it clean.
bool combines_with_old_value(const Code& code, const Line& cas) {
  const auto is_computed = [](const Instruction& step) {
    return step.kind != Instruction::Kind::cas && !step.is_test();
  };
  const Flags old = code.spread(
      {cas.writes().begin(), cas.writes().end()}, code.readers,
      [&](const Instruction& step, Name) { return is_computed(step) ? Names(step.writes) : Names(); });
  bool masks = false;
  bool joins_bits = false;
  for (std::size_t index = 0; index < code.lines.size(); ++index) {
    const Instruction& step = code.instructions[index];
    if (!any_among(step.inputs(), old)) continue;
    const Mnemonic name = code.lines[index].mnemonic();
    if (step.kind == Instruction::Kind::ordering_test ||
        name.is_any({"add", "bfe", "cvt", "mad", "max", "min", "mul", "shr", "sub"}))
      return true;
    masks = masks || name.is_any({"and", "bfi", "lop3", "prmt"});
    joins_bits = joins_bits || name.is_any({"or", "xor"});
  }
  return joins_bits && !masks;
}

class Planner {
 public:
  Planner(const Module& module, Scope scope, Deferral& plan)
      : module_(module),
        scope_(scope),
        plan_(plan),
        lines_(plan.code.lines),
        origins_(module, plan.kernel, plan.code) {}

  void run() {
    const Flags used = plan_.code.used_names();
    for (int index = 0; index < std::ssize(lines_); ++index) find_update(index, used);
    gather_helpers();
    check_the_rest();
    if (plan_.changes.empty()) return;
    if (functions_touch_memory_ && scope_ == Scope::unknown)
      throw Declined("a function that it calls may use its sums");
    plan_for_observers(plan_, origins_, scope_);
    find_written();
  }

 private:
  void find_written() {
    const auto prints = [](const Item* item) { return item->name == "vprintf"; };
    if (functions_touch_memory_ || std::ranges::any_of(plan_.helpers, prints)) plan_.written.emplace();
    for (const Line& line : lines_) {
      const Mnemonic name = line.mnemonic();
      if (name.is_any({"sust", "sured", "multimem"}) || name.has_any({"bulk", "store"})) {
        plan_.written.emplace();
      } else if (name.is_any({"st", "atom", "red"}) && line.address()) {
        plan_.written.merge(origins_.of(*line.address(), line.space()).global);
      }
    }
  }

  void find_update(int index, const Flags& used) {
    const Line& line = lines_[index];
    const Mnemonic name = line.mnemonic();
    if (!line.address() || plan_.changes.contains(index)) return;
    if (name.is_any({"atom", "red"}) && name.has("add") && name.is_float() && !name.has("async")) {
      if (any_among(line.writes(), used)) throw Declined("it uses the value that an atomic returns");
      add_update(index, Kind::add, line.float_type());
    } else if (name.is("atom") && name.has("cas")) {
      const auto loop = update_loop_at(plan_.code, used, index);
      const bool adds = loop && loop->adds;
      if (!adds && (scope_ != Scope::scatter || combines_with_old_value(plan_.code, line))) return;
      if (!loop) throw Declined("its update is neither a sum nor an assignment");
      for (const int swap : loop->swaps)
        add_update(swap, loop->adds ? Kind::add_by_swap : Kind::assign_by_swap, loop->adds);
      const Targets updated = origins_.of(*line.address(), line.space());
      for (const int load : loop->loads) {
        const Targets read = origins_.of(lines_[load].input(0), lines_[load].space());
        if (read.global != updated.global || read.shared != updated.shared)
          throw Declined("a compare-and-swap loop reads one array and updates another");
        plan_.changes.insert({load, {Kind::first_guess}});
      }
    } else if (scope_ == Scope::scatter && name.is("st") && name.has_any({"relaxed", "volatile"})) {
      if (line.bytes() > 8 || line.input(1).words.size() > 1) throw Declined("it assigns vectors");
      add_update(index, Kind::assign, std::nullopt);
    }
  }

  // An assignment has no type.
  void add_update(int index, Kind kind, std::optional<DType> type) {
    const Line& line = lines_[index];
    const Targets targets = origins_.of(line.input(0), line.space());
    const int bytes = line.bytes();
    if (bytes == 0 || bytes > kWidestAccess || (targets.global.empty() && targets.shared.empty()))
      throw Declined("it has an atomic of an unknown form");
    if (targets.shared.size() > 1 || (!type && !targets.shared.empty()))
      throw Declined("it is not clear which shared array an atomic goes to");
    Change change{kind, targets.global.empty() ? std::nullopt : type};
    if (!targets.shared.empty()) change.shared = shared_sums(targets.shared.begin()->variable, type.value());
    plan_.changes.insert({index, change});
  }

  std::size_t shared_sums(Text variable, DType type) {
    const auto known = std::ranges::find(plan_.shared, variable, &SharedSums::variable);
    if (known != plan_.shared.end()) {
      if (known->type != type) throw Declined("it adds floats of two types in one shared array");
      return known - plan_.shared.begin();
    }
    std::size_t bytes = 0;
    if (const auto local = plan_.code.variables.find(variable); local != plan_.code.variables.end()) {
      bytes = local->second.second.bytes;
    } else if (const Item* item = module_.find(variable)) {
      bytes = Variable::declared_by(item->header).bytes;
    }
    plan_.shared.push_back({variable, bytes, type});
    return plan_.shared.size() - 1;
  }

  void gather_helpers() {
    for (const Item* item : module_.used_by(plan_.kernel.body.value())) {
      if (item->kind == ".entry") throw Declined("it launches kernels itself");
      if (item->is_function() || item->kind == ".shared" || is_compilers_table(*item)) {
        plan_.helpers.push_back(item);
      } else if (std::ranges::count(plan_.variables, item->name) == 0) {
        plan_.variables.push_back(item->name);
      }
    }
    for (const Item* item : plan_.helpers) {
      if (!item->is_function()) continue;
      if (item->body) {
        inspect_function(item->name, *item->body);
      } else if (!module_.find(item->name)->body && item->name != "vprintf" && item->name != "__assertfail") {
        throw Declined("it calls a function from another file");
      }
    }
  }

  void inspect_function(Text name, Text body) {
    const Code code(body);
    scan_function(code, functions_[name]);
    for (const Text variable : plan_.variables) {
      if (std::ranges::count(code.spellings, variable) > 0)
        throw Declined("a function that it calls uses a global or constant variable");
    }
    // The mathematical functions read tables.
    const bool has_table = std::ranges::any_of(plan_.helpers, [&code](const Item* item) {
      return is_compilers_table(*item) && std::ranges::count(code.spellings, item->name) > 0;
    });
    functions_touch_memory_ =
        functions_touch_memory_ || std::ranges::any_of(code.lines, [&](const Line& line) {
          return (line.address() && line.space() != Space::other &&
                  !(has_table && line.mnemonic().has("nc"))) ||
                 publishes(line) || is_barrier(line);
        });
  }

  // What is not deferred must be clean by the scanner's own rules.
  void check_the_rest() {
    Code rest = plan_.code;
    for (const auto& [index, change] : plan_.changes) rest.leave_out(index);
    Function& function = functions_[plan_.kernel.name];
    function.is_kernel = true;
    scan_function(rest, function);
    if (function.calls_through_pointer) throw Declined("it calls through a pointer");
    visit_kernels(std::move(functions_), [this](const ScannedKernel& kernel) {
      const Text reason = kernel.finding.reason;
      if (kernel.finding.verdict == Verdict::clean ||
          (scope_ == Scope::vouched && reason == kUnknownLoop.reason))
        return;
      if (reason == kAtomicAdd.reason)
        throw Declined("its atomics are asynchronous, or in a function that is not inlined");
      if (reason == kLoopArithmetic.reason) throw Declined("a compare-and-swap loop does more than add");
      throw Declined(std::string(reason));
    });
  }

  const Module& module_;
  Scope scope_;
  Deferral& plan_;
  const std::vector<Line>& lines_;
  Origins origins_;
  Functions functions_;
  bool functions_touch_memory_ = false;
};

}  // namespace

Deferral plan_deferral(const Module& module, Text kernel, Scope scope) {
  const Item& item = kernel_named(module, kernel);
  Deferral plan{item, Code(item.body.value()), scope};
  Planner(module, scope, plan).run();
  return plan;
}

}  // namespace detshim::ptx
