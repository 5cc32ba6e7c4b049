// Keeps other threads' work off the GPU during a replay, which would take their writes for the kernel's and
// undo them.
#pragma once

#include <atomic>
#include <shared_mutex>

#include "interpose/inspect/inspection.h"

namespace detshim::inspect {

// How many graph captures are under way. Waiting for the GPU would break them.
inline constinit std::atomic<int> captures{0};

// Held around each call that gives the GPU work or changes its memory. Only a thread's outermost one counts.
class Passage {
 public:
  enum class Kind : bool { shared, alone };

  explicit Passage(Kind kind = Kind::shared) : kind_(kind), is_outermost_(depth++ == 0 && is_hunting()) {
    if (is_outermost_) kind_ == Kind::alone ? mutex().lock() : mutex().lock_shared();
  }
  ~Passage() {
    if (is_outermost_) kind_ == Kind::alone ? mutex().unlock() : mutex().unlock_shared();
    --depth;
  }
  Passage(const Passage&) = delete;
  Passage& operator=(const Passage&) = delete;

  [[nodiscard]] bool is_alone() const { return is_outermost_ && kind_ == Kind::alone; }

 private:
  static std::shared_mutex& mutex() {
    static auto* one = new std::shared_mutex;
    return *one;
  }

  static inline constinit thread_local int depth = 0;
  Kind kind_;
  bool is_outermost_;
};

}  // namespace detshim::inspect
