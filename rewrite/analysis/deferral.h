// Which of a kernel's instructions must change for its float atomics to be deferred. planner.h works that
// out, and rewrite/ptx or rewrite/sass carries it out.
#pragma once

#include "rewrite/analysis/strides.h"

namespace detshim::ptx {

// What is known about the kernel beforehand.
enum class Scope : std::uint8_t {
  unknown,
  vouched,  // by a signature: its locks and flags do not affect its result, the functions that it calls leave
            // its sums alone, and a block that reads sums past a barrier is the only one that adds to them
  scatter   // XLA's: its arrays do not overlap, and each strong store and compare-and-swap is an update, so
            // racing assignments are put in order too
};

struct Change {
  enum class Kind : std::uint8_t {
    add,
    add_by_swap,
    assign,
    assign_by_swap,
    first_guess,  // an update loop's load, which is told zero
    load,         // must see the sums so far
    store,        // must discard them
    other         // can do neither, so the job stops if it meets one
  };

  Kind kind;
  std::optional<DType> global{};        // the type of the sums in global memory that it is known to go to
  std::optional<std::size_t> shared{};  // its place in Deferral::shared
  std::optional<std::size_t> window{};  // its place in Deferral::windows
  bool is_later = false;                // it can follow an update of global memory in its block
  bool races_global = false;            // no barrier need lie between it and an update of those sums
  bool races_shared = false;

  [[nodiscard]] bool is_update() const { return kind < Kind::first_guess; }
  // Its window alone says whether it can meet a sum.
  [[nodiscard]] bool is_only_watched() const { return kind >= Kind::load && !global && !shared; }
};

struct SharedSums {
  Text variable;  // empty for dynamic shared memory
  std::size_t bytes;
  DType type;
};

// Two pointers may or may not be views of one array, and only the addresses tell. So each launch gives the
// accesses from some origins a range: an add is deferred only inside its own, and any other access has to
// look for sums only outside its own, which no add's overlaps.
struct Window {
  enum class Use : std::uint8_t { add, read, write, other };  // the last is for Change::Kind::other

  Use use;
  OriginSet origins;
  Footprints footprints;
};

struct Deferral {
  const Item& kernel;
  Code code;
  Scope scope;
  std::map<int, Change> changes{};  // by line; empty if there is nothing to defer
  std::vector<SharedSums> shared{};
  std::vector<Window> windows{};
  std::vector<const Item*> helpers{};  // functions, shared variables and tables, to be copied
  std::vector<Text> variables{};       // global and constant ones, which must stay the original's
  OriginSet written{};                 // in global memory; an unknown one also stands for what a call does
  bool blocks_wait = false;            // for each other, so as many must fit on the GPU as of the original
};

// Of its sums in global memory, narrowest first.
inline std::set<DType> sum_types_of(const Deferral& plan) {
  std::set<DType> types;
  for (const auto& [index, change] : plan.changes) {
    if (change.global) types.insert(*change.global);
  }
  return types;
}

// In bytes.
inline unsigned narrowest_sum_of(const Deferral& plan) {
  const std::set<DType> types = sum_types_of(plan);
  return size_of(types.empty() ? DType::f64 : *types.begin());
}

// How many neighbouring elements a thread updates, in one instruction or in several.
inline unsigned vector_log2_of(const Deferral& plan) {
  using Kind = Change::Kind;
  std::map<Text, std::set<std::int64_t>> elements;
  for (const auto& [index, change] : plan.changes) {
    const Line& line = plan.code.lines[index];
    const bool is_assignment = change.kind == Kind::assign || change.kind == Kind::assign_by_swap;
    if (!is_assignment && (!change.global || change.kind > Kind::add_by_swap)) continue;
    const int size = change.global ? size_of(*change.global) : std::min(line.bytes(), 4);
    const auto [base, offset] = plan.code.base_of(line.input(0));
    for (int i = 0; i < line.bytes() / size; ++i) elements[base].insert(offset / size + i);
  }
  unsigned log2 = 0;
  for (const auto& [base, places] : elements) {
    int run = 0;
    while (places.contains(*places.begin() + run)) ++run;
    while (log2 < 3 && 2 << log2 <= run) ++log2;
  }
  return log2;
}

// Where an instruction that has a window goes in global memory, and how many bytes it moves there.
const Operand& global_address_of(const Line& line);
int global_bytes_of(const Line& line);

}  // namespace detshim::ptx
