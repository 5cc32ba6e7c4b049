// Seeded small programs that mix float atomics with whatever could notice that they were deferred.
//
// Addends are small integers, and each program reads only what its own barriers, fences or size have put in
// order. So the original has one result, and a rewritten kernel must give the same bits.
#pragma once

#include <cstdint>
#include <string>

#include "base/dtype.h"

namespace detshim::test {

struct Generated {
  enum class Add : std::uint8_t { plain, generic, pair, vector, swap };
  enum class Loop : std::uint8_t { none, over_grid, in_thread };
  enum class Staging : std::uint8_t { none, static_shared, dynamic_shared };
  // How the kernel comes by a pointer to its sums. Only an observer takes the last three.
  enum class Route : std::uint8_t { argument, name, table, equal_argument, view_below, view_above };
  enum class Observer : std::uint8_t {
    none,
    // After a barrier, on the block's own sums
    load,
    overwrite,
    atomic_read,
    atomic_max,
    exchange,
    async_copy,
    shared_atomic,
    // Without one
    own_load,
    block_flag,
    early_load,  // as in Hogwild
    // Across blocks
    last_block,
    spin_on_sum,
    grid_barrier,
    raised_flag
  };
  enum class Launching : std::uint8_t {
    once,
    graph,
    node_then_copy,
    two_streams,
    clones,
    instances,
    children
  };
  // Of the analysis. A `watched` kernel may be declined, or else its observer must be changed.
  enum class Duty : std::uint8_t { rewrite, watch, decline };

  static constexpr int kThreads = 256;
  static constexpr int kSlotsInBlock = 16;
  static constexpr int kMargin = 4096;  // elements on both sides of the sums
  static constexpr char kObserverMark[] = "/*observer*/";

  explicit Generated(unsigned seed);

  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string source() const;
  // These two throw std::runtime_error with the compiler's log.
  [[nodiscard]] std::string ptx() const;
  [[nodiscard]] std::string cubin(int architecture = 90) const;

  [[nodiscard]] Duty duty() const;
  [[nodiscard]] bool must_be_patched() const;
  [[nodiscard]] bool may_stop_if_patched() const;
  // Whether only the running kernel can tell that an atomic or a copy meets its sums.
  [[nodiscard]] bool may_stop() const;
  [[nodiscard]] bool is_in_variable() const { return add_route == Route::name || route == Route::name; }

  // A slot is a struct of `fields` elements, and an add goes to the first `width`.
  [[nodiscard]] int width() const;
  [[nodiscard]] int values() const { return blocks * kThreads * (loop == Loop::over_grid ? 2 : 1); }
  [[nodiscard]] int slots() const {
    return blocks * (observer == Observer::own_load ? kThreads : kSlotsInBlock);
  }
  [[nodiscard]] int elements() const { return slots() * fields + 2 * kMargin; }
  [[nodiscard]] int id_of(int value) const;
  // From the sums to the kernel's second pointer, in elements.
  [[nodiscard]] int view_shift() const;

  unsigned seed;
  DType type;
  Add add;
  Loop loop;
  Staging staging;
  Route add_route;
  Observer observer;
  Route route;
  Launching launching;
  int blocks;
  int fields;
  int distance;  // of a view
  int variant;   // picks among spellings of one thing
  bool has_rows;
  bool has_counts;
  bool has_stores;
  bool is_in_one_allocation;  // as under a framework's allocator

 private:
  [[nodiscard]] bool has_own_slots() const;
  [[nodiscard]] std::string add_code() const;
  [[nodiscard]] std::string observer_code() const;
};

}  // namespace detshim::test
