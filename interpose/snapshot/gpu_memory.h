// The GPU memory that the program holds, and a mirror of it from which a replay starts again. Only the pages
// that changed since the last replay are copied, so an arena that is mostly unused costs little.
#pragma once

#include <cuda.h>

#include <string>
#include <vector>

#include "interpose/snapshot/page_hashes.h"
#include "runtime/queue.h"

namespace detshim {

// A context of 0 is for memory that outlives contexts.
void note_allocation(CUdeviceptr start, std::size_t bytes, unsigned long long context);
// Without `bytes`, the whole allocation that starts there.
void forget_allocation(CUdeviceptr start, std::size_t bytes = 0);

// Gives the program back the GPU memory that mirrors take, for good. Returns whether there was any.
bool move_mirrors_to_host();

// While it lives, these variables of a module count as the program's memory.
class NotedVariables {
 public:
  using Spans = std::vector<std::pair<std::uint64_t, std::size_t>>;

  NotedVariables(Spans spans, unsigned long long context) : spans_(std::move(spans)) {
    for (const auto& [start, bytes] : spans_) note_allocation(start, bytes, context);
  }
  ~NotedVariables() {
    for (const auto& [start, bytes] : spans_) forget_allocation(start);
  }
  NotedVariables(const NotedVariables&) = delete;
  NotedVariables& operator=(const NotedVariables&) = delete;

 private:
  Spans spans_;
};

struct Region;

// Use it only while no other work can reach the GPU. Its functions throw Declined and DriverError, and return
// once the GPU is done.
class MemoryState {
 public:
  using Hashes = std::vector<std::uint64_t>;

  // Brings the mirror up to date.
  MemoryState(Queue& queue, CUstream stream);

  Hashes hashes();
  // Starts the same work and does not wait, so that the next kernel's blocks run in another order.
  void disturb();

  // `now` are the current hashes.
  void restore(const Hashes& now);

  [[nodiscard]] bool holds(CUdeviceptr address) const;
  [[nodiscard]] CUdeviceptr address_of(std::size_t page) const;

  // The bytes of some pages, one after the other.
  std::string read(const std::vector<std::size_t>& pages);

 private:
  void copy_changed_pages(const Hashes& now, bool to_mirror);
  [[nodiscard]] const pages::Span& span_of(std::size_t page) const;
  [[nodiscard]] std::size_t page_count() const;
  [[nodiscard]] std::size_t table_bytes() const;

  Queue& queue_;
  CUstream stream_;
  std::vector<Region*> regions_;
  std::vector<pages::Span> spans_;
  ScratchArena::Lease scratch_;
};

}  // namespace detshim
