// One context's scratch memory, reserved up front and lent out in ranges.
//
// A range goes back to the stream that used it last at once, and to another stream only when its work has
// finished. No stream ever waits for another: that could deadlock behind a kernel that is itself waiting.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/driver.h"
#include "runtime/graphs.h"
#include "runtime/recording.h"

namespace detshim {

class ScratchArena {
 public:
  static constexpr std::size_t kAlignment = 256;

  // Keeps a range while work that uses it is being enqueued.
  class Lease {
   public:
    Lease() = default;
    Lease(std::byte* data, std::function<void(std::byte*)> give_back) : held_(data, std::move(give_back)) {}

    explicit operator bool() const { return held_ != nullptr; }
    [[nodiscard]] std::byte* data() const { return held_.get(); }

   private:
    std::unique_ptr<std::byte, std::function<void(std::byte*)>> held_;
  };

  // Reserves `limit` bytes in the current context, or less if the GPU has less to give.
  explicit ScratchArena(std::size_t limit);

  // An empty lease if no range is free.
  Lease lease(CUstream stream, std::size_t bytes);

  // The same for a node. Nothing says what it runs beside, so it keeps the range for as long as it lives.
  Lease lease(Recording& recording, std::size_t bytes);

  // Takes the last `bytes` out of the arena for good. Null if they are on loan.
  std::byte* set_aside(std::size_t bytes);

  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

 private:
  // Work with the same owner runs in order, unless a capture's dependencies are set by hand.
  struct Owner {
    unsigned long long stream = 0;
    cuuint64_t capture = 0;  // 0: not capturing
    bool operator==(const Owner&) const = default;
  };
  struct Loan {
    std::size_t begin = 0;
    std::size_t end = 0;
    Owner owner;
    bool enqueuing = true;
    CUstream stream = nullptr;          // while it is enqueuing
    CUevent finished = nullptr;         // null: only the owner may ever reuse the range
    std::weak_ptr<const void> graph{};  // these two are for a captured range
    std::optional<Nodes> last_nodes{};  // nothing if they are not known
  };

  [[nodiscard]] std::size_t first_fit(const std::vector<Loan*>& passed, std::size_t bytes) const;
  std::list<Loan>::iterator insert(Loan loan);
  [[nodiscard]] CapturedRange range_of(cuuint64_t capture, std::size_t begin, std::size_t bytes) const;
  void drop_finished_loans();
  void give_back(Loan& loan) noexcept;

  const Driver& driver_ = driver();
  std::size_t limit_;
  std::byte* base_ = nullptr;
  std::atomic<std::size_t> capacity_ = 0;
  std::mutex mutex_;
  std::list<Loan> loans_;
  std::vector<CUevent> spare_events_;
};

constexpr std::size_t scratch_aligned(std::size_t bytes) {
  return (bytes + ScratchArena::kAlignment - 1) / ScratchArena::kAlignment * ScratchArena::kAlignment;
}

}  // namespace detshim
