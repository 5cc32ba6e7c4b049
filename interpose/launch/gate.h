// Keeps other writers away from GPU memory during a replay or a verification, which would take their writes
// for the kernel's and undo them.
#pragma once

#include <cstdint>

namespace detshim {

// Held around each call that gives the GPU work or changes its memory. Only a thread's outermost one counts.
class Passage {
 public:
  enum class Kind : std::uint8_t { shared, alone };

  // One that is to be alone is shared after all if another thread stays inside for too long.
  explicit Passage(Kind kind = Kind::shared);
  ~Passage();
  Passage(const Passage&) = delete;
  Passage& operator=(const Passage&) = delete;

  [[nodiscard]] bool is_outermost() const { return is_outermost_; }

 private:
  bool is_outermost_;
};

// Another process can write to this one's GPU memory from now on, or this one to another's.
void note_shared_memory();

// Returns once nothing but this thread can change GPU memory. Throws Declined with what else can, and
// DriverError.
void require_gpu_alone();

}  // namespace detshim
