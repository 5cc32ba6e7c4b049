#include "tests/patcher/emulator.h"

#include <list>
#include <map>
#include <random>
#include <utility>

#include "base/arithmetic.h"
#include "base/formatted.h"
#include "rewrite/sass/assembler.h"

namespace detshim::test {
namespace {

bool is_named(const Listed& instruction, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, instruction.name) > 0;
}

// What the instructions so far have still to do.
class Scoreboard {
 public:
  // `is_new` is for an instruction that the compiler did not schedule.
  void issue(const Listed& instruction, const RegisterSet& reads, const RegisterSet& writes, bool is_new) {
    const sass::Word word = instruction.word;
    const bool goes_to_memory =
        instruction.name == "LDC" || std::ranges::any_of(instruction.operands, [](const Token& token) {
          return token.has("[") && token.bank < 0;
        });
    // An sm_80 does these in a fixed time, and the later GPUs that run its code do not.
    const bool is_slow_double = !is_hopper() && is_named(instruction, {"DADD", "DMUL", "DSETP"});
    for (int barrier = 0; barrier < sass::kBarriers; ++barrier) {
      if (word.bits(116 + barrier, 1) == 0) continue;
      for (RegisterSet& reading : reading_) reading &= ~sources_[barrier];
      writing_[barrier] = reading_[barrier] = sources_[barrier] = unspilled_[barrier] = {};
    }
    for (int barrier = 0; barrier < sass::kBarriers; ++barrier) {
      // Accesses to memory keep their order.
      const RegisterSet early =
          (writing_[barrier] & reads) |
          (goes_to_memory ? RegisterSet() : (writing_[barrier] | reading_[barrier]) & writes);
      if (early.any()) throw std::runtime_error(formatted("it does not wait for barrier {}", barrier));
    }
    std::erase_if(due_, [this](const auto& due) { return due.second <= cycle_; });
    for (const auto& [written, due] : due_) {
      if (reads[written] || writes[written]) throw std::runtime_error("it comes too early");
    }
    const RegisterSet data =
        reads << (sass::kRegisters - sass::kFirstPredicate) >> (sass::kRegisters - sass::kFirstPredicate);
    const int write_barrier = sass::write_barrier_of(word);
    if (is_new && instruction.name == "STL") {
      // Unlike the kernel's own stores, a spill may hold any register.
      RegisterSet busy = unwatched_;
      for (int barrier = 0; barrier < sass::kBarriers; ++barrier) busy |= unspilled_[barrier];
      if ((busy & data).reset(1).any())
        throw std::runtime_error("it spills a register that an access still uses");
    } else if ((goes_to_memory || is_slow_double) && !is_new && write_barrier == sass::kNoBarrier) {
      unwatched_ |= writes;
      (sass::read_barrier_of(word) == sass::kNoBarrier ? unwatched_
                                                       : unspilled_[sass::read_barrier_of(word)]) |= data;
    }
    writing_[write_barrier] |= writes;
    sources_[write_barrier] |= data;
    reading_[sass::read_barrier_of(word)] |= data;
    if (is_new && (goes_to_memory || is_named(instruction, {"F2F", "I2F", "S2R", "MATCH"}))) {
      reading_[write_barrier] |= data;
      if (sass::read_barrier_of(word) == write_barrier && write_barrier == sass::kNoBarrier)
        throw std::runtime_error("it has no barrier");
    } else if (is_new) {
      if (is_slow_double && write_barrier == sass::kNoBarrier) throw std::runtime_error("it has no barrier");
      if (is_slow_double) reading_[write_barrier] |= data;
      for (int written = 0; written < sass::kRegisters; ++written) {
        const bool is_slow = written >= sass::kFirstUniformRegister ||
                             is_named(instruction, {"DADD", "DMUL", "CS2R", "HADD2", "HFMA2", "F2FP"});
        if (writes[written]) due_[written] = cycle_ + (is_slow ? 13 : 6);
      }
    }
    cycle_ += word.bits(105, 4);
  }

  void join(const Scoreboard& other) {
    for (std::size_t barrier = 0; barrier < writing_.size(); ++barrier) {
      writing_[barrier] |= other.writing_[barrier];
      reading_[barrier] |= other.reading_[barrier];
    }
  }

 private:
  std::array<RegisterSet, sass::kNoBarrier + 1> writing_{};
  std::array<RegisterSet, sass::kNoBarrier + 1> reading_{};
  std::array<RegisterSet, sass::kNoBarrier + 1> sources_{};  // of those that are writing
  std::array<RegisterSet, sass::kBarriers> unspilled_{};     // that the kernel's own accesses are reading
  RegisterSet unwatched_;                                    // that they use behind no barrier
  std::map<int, long> due_;
  long cycle_ = 0;
};

struct Warp {
  std::vector<Lane> lanes;
  std::uint32_t alive = ~0U;
  std::map<std::string, std::uint32_t> meetings{};  // the lanes that each is for
};

// The lanes of a warp that go together.
struct Group {
  Warp* warp;
  std::uint32_t lanes;
  std::size_t at = 0;
  Scoreboard scoreboard{};
};

class Grid {
 public:
  Grid(const Emulation& launch, GlobalMemory& memory, unsigned seed)
      : launch_(launch), random_(seed), shared_(launch.blocks, std::string(launch.shared_bytes, '\x5a')) {
    std::vector<std::uint32_t> provided{launch.threads, 1, 1, launch.blocks, 1, 1};
    provided.resize((is_hopper() ? 0x210 : 0x160) / 4);
    provided[0x28 / 4] = Lane::kStackBytes;
    provided[(is_hopper() ? 0x208 : 0x118) / 4] = Lane::kDescriptor;
    banks_[0] =
        std::string(reinterpret_cast<const char*>(provided.data()), 4 * provided.size()) + launch.parameters;
    banks_[4] = launch.addresses;
    for (unsigned block = 0; block < launch.blocks; ++block) {
      for (unsigned thread = 0; thread < launch.threads; ++thread) {
        if (thread % kWarp == 0) groups_.push_back({&warps_.emplace_back(), ~0U});
        Lane& lane = warps_.back().lanes.emplace_back(Lane{&memory, &shared_[block], &banks_, thread, block});
        std::ranges::generate(lane.registers, std::ref(random_));
      }
    }
  }

  void run() {
    constexpr long kMostTurns = 2'000'000;
    for (long turn = 0; !groups_.empty(); ++turn) {
      if (turn == kMostTurns) throw std::runtime_error("it does not end");
      // The first warps get ahead, as on a GPU that has no room for all.
      const std::size_t among = 1 + random_() % groups_.size();
      Group& group = *std::next(groups_.begin(), static_cast<long>(random_() % among));
      for (int left = 1 + static_cast<int>(random_() % 16); left > 0 && group.lanes != 0 && !must_wait(group);
           --left) {
        const std::size_t at = group.at;
        try {
          step(group);
        } catch (const std::exception& error) {
          throw std::runtime_error(formatted("{:#x}{}: {} {}", at * sizeof(sass::Word),
                                             &launch_.code == &launch_.original ? " of the original" : "",
                                             launch_.code[at].text, error.what()));
        }
      }
      std::erase_if(groups_, [](const Group& one) { return one.lanes == 0; });
    }
  }

 private:
  bool must_wait(Group& group) {
    const Listed& instruction = launch_.code.at(group.at);
    if (instruction.name == "BAR") {
      const auto is_in_block = [&](const Group& other) {
        return other.lanes != 0 && other.warp->lanes[0].block == group.warp->lanes[0].block;
      };
      const auto is_late = [&](const Group& other) {
        return is_in_block(other) && launch_.code[other.at].name != "BAR";
      };
      if (std::ranges::any_of(groups_, is_late)) return true;
      for (Group& other : groups_) {
        if (is_in_block(other)) step(other);
      }
      return true;
    }
    if (!is_named(instruction, {"BSYNC", "WARPSYNC"})) return false;
    for (Group& other : groups_) {
      if (&other == &group || other.warp != group.warp || other.at != group.at) continue;
      group.lanes |= std::exchange(other.lanes, 0);
      group.scoreboard.join(other.scoreboard);
    }
    const std::uint32_t wanted =
        instruction.name == "BSYNC" ? group.warp->meetings[instruction.operands[0].text] : ~0U;
    return (wanted & group.warp->alive & ~group.lanes) != 0;
  }

  template <class Visit>
  static std::uint32_t lanes_that(Warp& warp, std::uint32_t among, const Visit& visit) {
    std::uint32_t found = 0;
    for (int lane = 0; lane < kWarp; ++lane)
      found |= (among >> lane & 1) != 0 && visit(warp.lanes[lane]) ? 1U << lane : 0;
    return found;
  }

  void step(Group& group) {
    const std::size_t at = group.at++;
    const Listed& instruction = launch_.code[at];
    const bool is_patch = at >= launch_.original.size();
    Warp& warp = *group.warp;
    const std::uint32_t active = lanes_that(warp, group.lanes, [&](Lane& lane) {
      const bool has_second =
          is_named(instruction, {"BRA", "BREAK"}) && instruction.operands[0].is_predicate();
      return lane.holds(instruction.guard) && (!has_second || lane.holds(instruction.operands[0]));
    });
    const std::optional<std::size_t> target = active != 0 ? run_in(group, active, instruction) : std::nullopt;
    check_registers(group, instruction, is_patch);
    if (!target) return;
    if (active != group.lanes) {
      if (is_patch) throw std::runtime_error("it splits a warp");
      groups_.push_back(group);
      groups_.back().lanes &= ~active;
    }
    group.lanes = active;
    group.at = *target / sizeof(sass::Word);
  }

  // Returns where the lanes jump to.
  static std::optional<std::size_t> run_in(Group& group, std::uint32_t active, const Listed& instruction) {
    Warp& warp = *group.warp;
    const std::vector<Token>& operands = instruction.operands;
    const auto each = [&](const auto& visit) {
      lanes_that(warp, active, [&](Lane& lane) { return visit(lane), true; });
    };
    if (instruction.has("DIV"))
      return group.lanes == warp.alive ? std::nullopt : std::optional(operands.back().integer);
    if (is_named(instruction, {"BRA", "CALL"})) return operands.back().integer;
    if (instruction.name == "RET") {
      Lane& lane = warp.lanes[std::countr_zero(active)];
      return operands[1].integer + (std::int64_t{lane.read(operands[0].registers[0] + 1)} << 32) +
             lane.integer(operands[0]);
    }
    if (instruction.name == "EXIT") {
      group.lanes &= ~active;
      warp.alive &= ~active;
    } else if (instruction.name == "BSSY") {
      warp.meetings[operands[0].text] = active;
    } else if (instruction.name == "BREAK") {
      warp.meetings[operands.back().text] &= ~active;
    } else if (instruction.name == "VOTE" || instruction.name == "VOTEU") {
      const std::uint32_t votes =
          lanes_that(warp, active, [&](Lane& lane) { return lane.holds(operands.back()); });
      each([&](Lane& lane) {
        if (operands.size() == 3) lane.put(operands[0], votes);
        lane.put(operands[operands.size() - 2],
                 (instruction.has("ANY") ? votes != 0 : votes == active) ? 1 : 0);
      });
    } else if (instruction.name == "MATCH") {
      std::map<std::uint32_t, std::uint32_t> peers;
      each([&](Lane& lane) { peers[lane.integer(operands[1])] |= 1U << lane.thread % kWarp; });
      each([&](Lane& lane) { lane.put(operands[0], peers[lane.integer(operands[1])]); });
    } else if (instruction.name == "SHFL" && instruction.has("BFLY")) {
      if (active != ~0U) throw std::runtime_error("some lanes are missing");
      std::vector<std::uint32_t> values;
      each([&](Lane& lane) { values.push_back(lane.integer(operands[2])); });
      each([&](Lane& lane) {
        lane.put(operands[1], values[lane.thread % kWarp ^ lane.integer(operands[3])]);
      });
    } else if (!is_named(instruction,
                         {"NOP", "YIELD", "BAR", "BSYNC", "WARPSYNC", "MEMBAR", "CCTL", "ERRBAR"})) {
      each([&](Lane& lane) { lane.run(instruction); });
    }
    return std::nullopt;
  }

  void check_registers(Group& group, const Listed& instruction, bool is_patch) const {
    RegisterSet reads;
    RegisterSet writes;
    for (Lane& lane : group.warp->lanes) {
      reads |= std::exchange(lane.reads, {});
      writes |= std::exchange(lane.writes, {});
    }
    const sass::Decoded decoded(instruction.word, tested_generation());
    RegisterSet unnamed_reads = reads;
    RegisterSet unnamed_writes = writes;
    for (const int read : decoded.reads()) unnamed_reads.reset(read);
    for (const int written : decoded.writes()) unnamed_writes.reset(written);
    if (unnamed_reads.any() || unnamed_writes.any())
      throw std::runtime_error("the decoder misses a register");
    for (int number = launch_.registers - 2; number < sass::kZeroRegister; ++number) {
      if (reads[number] || writes[number]) throw std::runtime_error("its register is out of range");
    }
    const auto is_same_but_for_its_guard = [&](const Listed& own) {
      return own.word.with(12, 4, 0).halves[0] == instruction.word.with(12, 4, 0).halves[0];
    };
    const bool has_moved = is_patch && (decoded.sources[0].count == 2 || decoded.ptx.ends_with(".shared")) &&
                           decoded.bytes > 0 &&
                           std::ranges::any_of(launch_.original, is_same_but_for_its_guard);
    const bool is_new = is_patch && !has_moved;
    // Before sm_90, the compiler loads its own descriptor again while accesses that use it are under way.
    if (decoded.descriptor.count > 0 && (is_new || is_hopper())) reads.set(decoded.descriptor.first);
    group.scoreboard.issue(instruction, reads, writes, is_new);
  }

  const Emulation& launch_;
  std::minstd_rand random_;
  std::array<std::string, 5> banks_;
  std::vector<std::string> shared_;
  std::list<Warp> warps_;
  std::list<Group> groups_;
};

}  // namespace

void Emulation::run(GlobalMemory& memory, unsigned seed) const { Grid(*this, memory, seed + 1).run(); }

}  // namespace detshim::test
