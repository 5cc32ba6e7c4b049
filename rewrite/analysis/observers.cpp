#include "rewrite/analysis/observers.h"

#include "base/declined.h"
#include "base/formatted.h"
#include "rewrite/analysis/ordering.h"

namespace detshim::ptx {
namespace {

using Kind = Change::Kind;

constexpr std::size_t kMostWindows = 64;
constexpr char kReadsWhatItAdds[] = "it reads an array while other threads add to it";

bool is_load(const Line& line) { return line.mnemonic().is_any({"ld", "ldu"}); }
bool is_unchanging_load(const Line& line) { return line.mnemonic().is("ldu") || line.mnemonic().has("nc"); }
bool is_small_copy(const Line& line) {
  return line.mnemonic().is("cp") && !line.mnemonic().has_any({"bulk", "mbarrier"});
}

// Textures and bulk copies are not promised a kernel's own writes, short of a fence that gets it declined.
bool is_incoherent(const Line& line) {
  return line.mnemonic().is_any({"tex", "tld4", "txq", "suld", "sust", "sured", "suq"}) ||
         line.mnemonic().has("bulk");
}

Kind kind_of(const Line& line) {
  if (line.mnemonic().has_any({"acquire", "async", "bulk"})) return Kind::other;
  return is_load(line) ? Kind::load : line.mnemonic().is("st") ? Kind::store : Kind::other;
}

Declined cannot_follow(const Line& line) {
  return Declined{formatted("its sums may be used by {}", line.name.substr(0, 40))};
}

class Observers {
 public:
  Observers(Deferral& plan, const Origins& origins, Scope scope)
      : plan_(plan), code_(plan.code), origins_(origins), scope_(scope), used_(code_.used_names()) {
    Flags global(code_.lines.size());
    for (auto& [index, change] : plan.changes) {
      if (!change.is_update()) continue;
      const Line& line = code_.lines[index];
      const Targets targets = origins.of(line.input(0), line.space());
      global[index] = !targets.global.empty();
      if (global[index] && scope != Scope::scatter)
        change.window =
            place_of({Window::Use::add, targets.global, footprints_of(line, line.input(0), targets.global)});
      updates_.push_back({line, change, targets});
    }
    later_ = later_than(code_, global);
    signals_ = signals_in(code_, later_, used_);
    phases_ = phases_of(code_);
  }

  void run() {
    const Flags waits = waits_in(code_);
    const Flags grid_barrier = grid_barrier_in(code_);
    for (int index = 0; index < std::ssize(code_.lines); ++index) {
      // Older XLAs put a fence into each update loop.
      if (plan_.changes.contains(index) ||
          (scope_ == Scope::scatter && code_.lines[index].mnemonic().is_any({"fence", "membar"})))
        continue;
      if (!grid_barrier[index]) check_access(index);
      if (later_[index] && (publishes(code_.lines[index]) || (scope_ == Scope::unknown && is_signal(index))))
        throw Declined("it signals other blocks or kernels that its sums are done");
      plan_.blocks_wait = plan_.blocks_wait || waits[index];
      // The driver refuses a cooperative launch that does not fit.
      if (waits[index] && !grid_barrier[index] && (scope_ != Scope::vouched || !plan_.shared.empty()))
        throw Declined("it waits for other blocks, other kernels or the host");
    }
    if (std::ranges::all_of(plan_.windows,
                            [](const Window& window) { return window.use == Window::Use::add; })) {
      plan_.windows.clear();
      for (auto& [index, change] : plan_.changes) change.window.reset();
    }
  }

 private:
  struct Update {
    const Line& line;
    const Change& change;
    Targets targets;
  };

  struct Access {
    const Line& line;
    const Operand& address;
    Targets targets;
  };

  [[nodiscard]] bool is_signal(int index) const {
    const Line& line = code_.lines[index];
    return signals_[index] && !origins_.of(*line.address(), line.space()).global.empty();
  }

  std::size_t place_of(Window wanted) {
    const auto is_alike = [&wanted](const Window& one) {
      return one.use == wanted.use && one.origins == wanted.origins;
    };
    const std::size_t place = std::ranges::find_if(plan_.windows, is_alike) - plan_.windows.begin();
    if (place == kMostWindows) throw Declined("it mixes too many pointers to follow");
    if (place == plan_.windows.size()) plan_.windows.push_back(wanted);
    plan_.windows[place].footprints.merge(wanted.footprints);
    return place;
  }

  Stride stride_of(const Operand& address, const OriginSet& from) {
    if (from.size() != 1) return {};
    return strides_.try_emplace(*from.begin(), code_, origins_, *from.begin()).first->second.of(address);
  }

  // Of a vector, only the elements that are used count.
  Footprints footprints_of(const Line& line, const Operand& address, const OriginSet& from) {
    const bool has_parts = is_load(line) && line.writes().size() == line.operands[0].words.size();
    const int parts = has_parts ? std::max(static_cast<int>(line.writes().size()), 1) : 1;
    Footprints footprints;
    Footprint element{stride_of(address, from), global_bytes_of(line) / parts};
    for (int part = 0; part < parts; ++part, element.stride.offset += element.bytes) {
      if (parts == 1 || used_[line.writes()[part]]) footprints.insert(element);
    }
    return footprints;
  }

  bool is_apart(const Access& access, const Update& update, OriginSet Targets::* space) {
    return access.targets.*space == update.targets.*space &&
           are_apart(footprints_of(update.line, update.line.input(0), update.targets.*space),
                     footprints_of(access.line, access.address, access.targets.*space));
  }

  [[nodiscard]] bool is_same_address(const Access& access, const Update& update) const {
    return code_.base_of(access.address) == code_.base_of(update.line.input(0));
  }

  [[nodiscard]] bool races(const Access& access, const Update& update) const {
    return std::ranges::any_of(phases_, [&](const Flags& phase) {
      return phase[&access.line - code_.lines.data()] && phase[&update.line - code_.lines.data()];
    });
  }

  [[nodiscard]] bool feeds(const Access& access, const Update& update) const {
    const Operand& addend = update.line.input(update.change.kind == Kind::add ? 1 : 2);
    return addend.is_among(code_.computed_from(access.line.writes()));
  }

  void meet_shared_sums(const Access& access, Change& change) {
    for (const Update& update : updates_) {
      if (!update.change.shared || !access.targets.shared.contains(*update.targets.shared.begin())) continue;
      if (change.shared && change.shared != update.change.shared)
        throw Declined("it is not clear which shared array an access goes to");
      const bool is_atomic = access.line.mnemonic().is_any({"atom", "red"});
      const bool may_meet = !is_apart(access, update, &Targets::shared);
      if (is_atomic && !may_meet) continue;
      change.shared = update.change.shared;
      // Dynamic shared memory holds many arrays, so counters beside the sums are told from them as it runs.
      const bool may_be_counter = is_atomic && !access.line.mnemonic().has_any({"exch", "cas"}) &&
                                  update.targets.shared.begin()->variable.empty();
      if (change.kind == Kind::other && (!may_be_counter || is_same_address(access, update)))
        throw cannot_follow(access.line);
      // A pointer from memory is followed into shared memory too, but is not taken to race there.
      if (change.kind != Kind::load || !may_meet || !races(access, update) ||
          update.targets.global.contains({}))
        continue;
      const bool is_known_shared = access.targets.global.empty();
      if (is_same_address(access, update) || (is_known_shared && feeds(access, update)))
        throw Declined(kReadsWhatItAdds);
      change.races_shared = true;
    }
  }

  // For an access to an array that `update` goes to.
  void follow(const Access& access, const Update& update, Change& change) const {
    if (change.kind == Kind::other) throw cannot_follow(access.line);
    const bool is_racing_read = !change.is_later || is_unchanging_load(access.line) ||
                                (races(access, update) && update.change.global && feeds(access, update));
    if (change.kind == Kind::load && is_racing_read) throw Declined(kReadsWhatItAdds);
    const auto type = update.change.global;
    if (!type || type != change.global.value_or(*type) || publishes(update.line) ||
        (change.kind == Kind::store && access.line.bytes() < size_of(*type)))
      throw Declined("it reads or overwrites what it has updated, in a way that cannot be followed");
    change.global = type;
    change.races_global = change.races_global || races(access, update);
  }

  void meet_global_sums(const Access& access, Change& change) {
    const Line& line = access.line;
    const OriginSet& origins = access.targets.global;
    const bool only_writes = line.mnemonic().is("st") || (line.mnemonic().has("exch") && line.has_result &&
                                                          !line.operands[0].is_among(used_));
    // A write that no add of its block comes before may as well come before them all.
    if (origins.empty() || (only_writes && !change.is_later)) return;
    if (scope_ == Scope::scatter && (!change.is_later || is_unchanging_load(line))) return;
    const bool is_racing_load =
        change.kind == Kind::load && std::ranges::any_of(updates_, [&](const Update& update) {
          return !update.targets.global.empty() && races(access, update);
        });
    std::set<std::optional<DType>> unknown_types;
    for (const Update& update : updates_) {
      if (update.targets.global.empty() || is_apart(access, update, &Targets::global)) continue;
      unknown_types.insert(update.change.global);
      // Pointers that come from memory are taken for one only where following them costs no verdict.
      const bool can_follow = change.is_later && change.kind != Kind::other && !is_unchanging_load(line) &&
                              !publishes(update.line) && !is_racing_load;
      const auto is_common = [&](const Origin& origin) {
        return update.targets.global.contains(origin) && (origin.kind != Origin::Kind::unknown || can_follow);
      };
      if (std::ranges::any_of(origins, is_common) || is_same_address(access, update))
        follow(access, update, change);
    }
    if (change.global) unknown_types.erase(change.global);
    if (unknown_types.empty() || scope_ == Scope::scatter || is_incoherent(line)) return;
    const auto is_wider = [&line](std::optional<DType> type) { return line.bytes() < size_of(type.value()); };
    if (change.kind == Kind::store && !change.global && !change.shared &&
        std::ranges::any_of(unknown_types, is_wider))
      change.kind = Kind::other;
    const Window::Use use = change.kind == Kind::store  ? Window::Use::write
                            : change.kind == Kind::load ? Window::Use::read
                                                        : Window::Use::other;
    change.window = place_of({use, origins, footprints_of(line, access.address, origins)});
  }

  void check_access(int index) {
    const Line& line = code_.lines[index];
    const Mnemonic name = line.mnemonic();
    if (!plan_.shared.empty() && (name.is("mapa") || line.name.find("::cluster") != Text::npos ||
                                  line.text.find("_smem_size") != Text::npos)) {
      throw Declined("it depends on the layout of its shared memory");
    }
    if (name.is_any({"prefetch", "prefetchu", "createpolicy", "applypriority", "fence"}) ||
        name.has("prefetch"))
      return;
    Change change{.kind = kind_of(line), .is_later = later_[index]};
    for (const Operand& operand : line.operands) {
      if (!operand.is_address) continue;
      const Space space = !is_small_copy(line)                   ? line.space()
                          : &operand == &global_address_of(line) ? Space::global
                                                                 : Space::shared;
      Access access{line, operand, origins_.of(operand, space)};
      std::erase_if(access.targets.global, [this](const Origin& origin) {
        return origin.kind == Origin::Kind::global &&
               std::ranges::count(plan_.variables, origin.variable) == 0;
      });
      meet_shared_sums(access, change);
      meet_global_sums(access, change);
    }
    if (!change.global && !change.shared && !change.window) return;
    const int bytes = global_bytes_of(line);
    if (bytes == 0 || bytes > kWidestAccess) throw cannot_follow(line);
    plan_.changes.insert({index, change});
  }

  Deferral& plan_;
  const Code& code_;
  const Origins& origins_;
  Scope scope_;
  Flags used_;
  Flags later_;
  Flags signals_;
  std::vector<Flags> phases_;
  std::vector<Update> updates_;
  std::map<Origin, Strides> strides_;
};

}  // namespace

const Operand& global_address_of(const Line& line) {
  return is_small_copy(line) ? line.input(1) : *line.address();
}

// 0 for an instruction of another kind.
int global_bytes_of(const Line& line) {
  if (!is_small_copy(line))
    return line.mnemonic().is_any({"ld", "ldu", "st", "atom", "red"}) ? line.bytes() : 0;
  return static_cast<int>(integer_in(line.input(2).text));
}

void plan_for_observers(Deferral& plan, const Origins& origins, Scope scope) {
  Observers(plan, origins, scope).run();
}

}  // namespace detshim::ptx
