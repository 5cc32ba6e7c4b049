#include "runtime/scratch_arena.h"

#include <pthread.h>

#include <algorithm>
#include <bit>

#include "runtime/captured_scratch.h"

namespace detshim {
namespace {

// Where a stream stands in its capture.
struct Capture {
  explicit Capture(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphNode* nodes = nullptr;
    const CUgraphEdgeData* edges = nullptr;
    std::size_t count = 0;
    check(driver().StreamGetCaptureInfo(stream, &status, &id, &graph, &nodes, &edges, &count),
          "tell whether a stream is capturing");
    if (status == CU_STREAM_CAPTURE_STATUS_NONE) id = 0;
    if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE) last_nodes.assign(nodes, nodes + count);
  }

  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  Nodes last_nodes;
};

}  // namespace

ScratchArena::ScratchArena(std::size_t limit) : limit_(limit) {
  for (std::size_t bytes = limit; bytes >= kAlignment; bytes /= 2) {
    CUdeviceptr memory = 0;
    if (driver_.MemAlloc(&memory, bytes) == CUDA_SUCCESS) {
      base_ = std::bit_cast<std::byte*>(memory);
      capacity_ = bytes;
      return;
    }
  }
}

// The lowest offset at which `bytes` overlap nothing that is on loan, but for the `passed` loans.
std::size_t ScratchArena::first_fit(const std::vector<Loan*>& passed, std::size_t bytes) const {
  std::size_t begin = 0;
  for (const Loan& loan : loans_) {
    if (std::ranges::count(passed, &loan) > 0) continue;
    if (begin + bytes <= loan.begin) break;
    begin = std::max(begin, loan.end);
  }
  return begin;
}

std::list<ScratchArena::Loan>::iterator ScratchArena::insert(Loan loan) {
  const auto after =
      std::ranges::find_if(loans_, [&](const Loan& other) { return other.begin > loan.begin; });
  return loans_.insert(after, std::move(loan));
}

CapturedRange ScratchArena::range_of(cuuint64_t capture, std::size_t begin, std::size_t bytes) const {
  CapturedRange range{capture, nullptr, std::bit_cast<CUdeviceptr>(base_ + begin),
                      std::bit_cast<CUdeviceptr>(base_ + begin + bytes)};
  check(driver_.CtxGetCurrent(&range.context), "get the current context");
  return range;
}

void ScratchArena::drop_finished_loans() {
  const RelaxedCapture relaxed;
  std::erase_if(loans_, [this](const Loan& loan) {
    if (loan.enqueuing) return false;
    if (loan.owner.capture != 0) return loan.graph.expired();
    if (!loan.finished || driver_.EventQuery(loan.finished) != CUDA_SUCCESS) return false;
    spare_events_.push_back(loan.finished);
    return true;
  });
}

ScratchArena::Lease ScratchArena::lease(CUstream stream, std::size_t bytes) {
  bytes = scratch_aligned(bytes);
  if (bytes > capacity_) return {};
  const Capture capture(stream);
  Owner owner{.capture = capture.id};
  const bool capturing = capture.id != 0;
  if (capturing) {
    // A capturing stream may not be asked for its id, but within one capture its handle serves.
    owner.stream = stream == CU_STREAM_PER_THREAD ? pthread_self() : std::bit_cast<std::uintptr_t>(stream);
  } else {
    check(driver_.StreamGetId(stream, &owner.stream), "identify a stream");
  }

  const std::scoped_lock lock(mutex_);
  // A stream that is alone in the arena has nothing to gain from asking what has finished.
  if (std::ranges::any_of(loans_, [&](const Loan& loan) { return loan.owner != owner; }))
    drop_finished_loans();
  std::vector<Loan*> passed;
  for (Loan& loan : loans_) {
    if (loan.enqueuing || loan.owner != owner) continue;
    if (!capturing || (loan.last_nodes && come_before(*loan.last_nodes, capture.last_nodes)))
      passed.push_back(&loan);
  }
  const std::size_t begin = first_fit(passed, bytes);
  if (begin + bytes > capacity_) return {};

  // The owner's earlier loans that start here are folded in, so that the list does not grow with use.
  const auto continues = [&](const Loan& loan) {
    return loan.begin == begin && std::ranges::count(passed, &loan) > 0;
  };
  auto loan = std::ranges::find_if(loans_, continues);
  if (loan == loans_.end()) {
    Loan fresh{begin, begin, owner};
    if (!capturing && spare_events_.empty()) {
      check(driver_.EventCreate(&fresh.finished, CU_EVENT_DISABLE_TIMING), "create an event");
    } else if (!capturing) {
      fresh.finished = spare_events_.back();
      spare_events_.pop_back();
    }
    loan = insert(std::move(fresh));
  }
  if (capturing && begin + bytes > loan->end) {
    const auto range = note_captured(range_of(capture.id, begin, bytes));
    tie_to_graph(capture.graph, range);
    loan->graph = range;
  }
  loan->end = std::max(loan->end, begin + bytes);
  loan->enqueuing = true;
  loan->stream = stream;
  return {base_ + begin, [this, held = &*loan](std::byte*) { give_back(*held); }};
}

ScratchArena::Lease ScratchArena::lease(Recording& recording, std::size_t bytes) {
  // Each range counts as a capture of its own. The driver counts real ones from the other end.
  static constinit std::atomic<cuuint64_t> last_capture{0};
  if (!recording.may_use_scratch) return {};
  bytes = scratch_aligned(bytes);
  auto& kept = recording.memory.scratch;
  auto found = std::ranges::find_if(kept, [&](const auto& range) {
    return range->end - range->begin >= bytes && std::ranges::count(recording.leased, range.get()) == 0;
  });
  if (found == kept.end()) {
    const std::scoped_lock lock(mutex_);
    drop_finished_loans();
    const std::size_t begin = first_fit({}, bytes);
    if (bytes > capacity_ || begin + bytes > capacity_) return {};
    found = kept.insert(kept.end(), note_captured(range_of(--last_capture, begin, bytes)));
    insert({.begin = begin,
            .end = begin + bytes,
            .owner = {0, (*found)->capture},
            .enqueuing = false,
            .graph = *found});
  }
  const CapturedRange* range = recording.leased.emplace_back(found->get());
  return {std::bit_cast<std::byte*>(range->begin),
          [&recording, range](std::byte*) { std::erase(recording.leased, range); }};
}

std::byte* ScratchArena::set_aside(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  drop_finished_loans();
  if (bytes > capacity_) return nullptr;
  const std::size_t begin = (capacity_ - bytes) / kAlignment * kAlignment;
  if (std::ranges::any_of(loans_, [begin](const Loan& loan) { return loan.end > begin; })) return nullptr;
  capacity_ = begin;
  return base_ + begin;
}

void ScratchArena::give_back(Loan& loan) noexcept {
  CUstream stream = loan.stream;
  const bool failed = loan.finished && driver_.EventRecord(loan.finished, stream) != CUDA_SUCCESS;
  std::optional<Nodes> last_nodes;
  try {
    if (loan.owner.capture != 0) last_nodes = Capture(stream).last_nodes;
  } catch (const std::exception&) {
    last_nodes.reset();
  }
  const std::scoped_lock lock(mutex_);
  if (failed) loan.finished = nullptr;
  loan.last_nodes = std::move(last_nodes);
  loan.enqueuing = false;
}

}  // namespace detshim
