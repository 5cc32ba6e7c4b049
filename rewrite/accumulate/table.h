// One context's accumulator table, on the host. job.h describes it.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "rewrite/accumulate/job.h"
#include "runtime/device_context.h"

namespace detshim::rewriter {

// Words on the host in which a context's flush kernels report a launch that was not deterministic. These are
// never freed, so they can be read without the driver, even at exit.
struct alignas(4096) FailureNote {
  std::array<std::atomic<unsigned>, kFailures> kernels{};
  FailureNote* next = nullptr;
};

inline constinit std::atomic<FailureNote*> failure_notes{nullptr};

// Calls visit(kernel number, Failure) for what has been reported since the last call.
template <class Visit>
[[gnu::always_inline]] inline void take_failures(const Visit& visit) {
  for (FailureNote* note = failure_notes.load(std::memory_order_acquire); note; note = note->next) {
    for (int failure = kFailures - 1; failure >= 0; --failure) {
      std::atomic<unsigned>& word = note->kernels[failure];
      if (word.load(std::memory_order_relaxed) == 0) [[likely]]
        continue;
      if (const unsigned kernel = word.exchange(0)) visit(kernel, static_cast<Failure>(failure));
    }
  }
}

class Table {
 public:
  // Made at the first call, so that a process with no rewritten kernel keeps all its scratch.
  static const Table& of(DeviceContext& context);

  // Takes up to three quarters of the arena for good, and waits until that is cleared. Throws Declined if too
  // little is free.
  explicit Table(ScratchArena& arena);

  [[nodiscard]] FlushParams new_job(unsigned kernel, unsigned vector_log2, Word launch_id) const;

  // Gives a graph's node another launch id. `progress` is null or the word that went with the old one.
  static void renumber(Job& job, unsigned*& progress, Word launch_id);

  // For a launch of `job` with one-dimensional grid and blocks. Nothing if grouping would not pay or fit.
  [[nodiscard]] std::optional<Grouping> grouping_for(const Job& job, unsigned blocks, unsigned threads,
                                                     unsigned member_threads) const;

  // These two are for a launch whose updates lie within so many pages.
  [[nodiscard]] bool may_overflow(std::size_t pages) const;
  [[nodiscard]] std::size_t scratch_for(std::size_t pages) const;

  // The smallest tables have no room for the marks.
  [[nodiscard]] bool allows_redoing() const;

  [[nodiscard]] static unsigned flush_blocks(const Job& job) { return (1U << job.sets_log2) / kSetsInBlock; }

 private:
  FlushParams blank_{};
  unsigned* progress_ = nullptr;  // a word for each launch id
};

}  // namespace detshim::rewriter
