#include "replacements/runtime/scratch_arena.h"

#include <pthread.h>

#include <algorithm>
#include <bit>

namespace detshim {
namespace {

using Flag = std::shared_ptr<std::atomic<bool>>;

// A flag that the driver raises once the graph and all that was made from it are gone.
Flag watch_graph(CUgraph graph) {
  Flag destroyed = std::make_shared<std::atomic<bool>>(false);
  auto held = std::make_unique<Flag>(destroyed);
  const auto on_destroy = [](void* flag) { (*std::unique_ptr<Flag>(static_cast<Flag*>(flag)))->store(true); };
  CUuserObject object = nullptr;
  check(driver().UserObjectCreate(&object, held.release(), on_destroy, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
        "tie scratch to a graph");
  check(driver().GraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE),
        "tie scratch to a graph");
  return destroyed;
}

}  // namespace

ScratchArena::Lease::~Lease() {
  if (loan_) arena_->give_back(*loan_, stream_);
}

std::byte* ScratchArena::Lease::data() const { return loan_ ? arena_->base_ + loan_->begin : nullptr; }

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

// The lowest offset at which `bytes` overlap nothing that may run beside `owner`'s work.
std::size_t ScratchArena::first_fit(const Owner& owner, std::size_t bytes) const {
  std::size_t begin = 0;
  for (const Loan& loan : loans_) {
    if (!loan.enqueuing && loan.owner == owner) continue;
    if (begin + bytes <= loan.begin) break;
    begin = std::max(begin, loan.end);
  }
  return begin;
}

void ScratchArena::drop_finished_loans() {
  const RelaxedCapture relaxed;
  std::erase_if(loans_, [this](const Loan& loan) {
    if (loan.enqueuing) return false;
    if (loan.graph_destroyed) return loan.graph_destroyed->load();
    if (!loan.finished || driver_.EventQuery(loan.finished) != CUDA_SUCCESS) return false;
    spare_events_.push_back(loan.finished);
    return true;
  });
}

ScratchArena::Lease ScratchArena::lease(CUstream stream, std::size_t bytes) {
  bytes = scratch_aligned(bytes);
  if (bytes > capacity_) return {};
  Owner owner;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  check(driver_.StreamGetCaptureInfo(stream, &capture, &owner.capture, &graph, nullptr, nullptr),
        "tell whether a stream is capturing");
  const bool capturing = capture != CU_STREAM_CAPTURE_STATUS_NONE;
  if (capturing) {
    // A capturing stream may not be asked for its id, but within one capture its handle serves.
    owner.stream = stream == CU_STREAM_PER_THREAD ? pthread_self() : std::bit_cast<std::uintptr_t>(stream);
  } else {
    owner.capture = 0;
    check(driver_.StreamGetId(stream, &owner.stream), "identify a stream");
  }

  const std::scoped_lock lock(mutex_);
  // A stream that is alone in the arena has nothing to gain from asking what has finished.
  if (std::ranges::any_of(loans_, [&](const Loan& loan) { return loan.owner != owner; }))
    drop_finished_loans();
  const std::size_t begin = first_fit(owner, bytes);
  if (begin + bytes > capacity_) return {};

  // The owner's earlier loans that start here are folded in, so that the list does not grow with use.
  const auto continues = [&](const Loan& loan) {
    return !loan.enqueuing && loan.owner == owner && loan.begin == begin;
  };
  auto loan = std::ranges::find_if(loans_, continues);
  if (loan == loans_.end()) {
    Loan fresh{begin, begin, owner};
    if (capturing) {
      fresh.graph_destroyed = watch_graph(graph);
    } else if (spare_events_.empty()) {
      check(driver_.EventCreate(&fresh.finished, CU_EVENT_DISABLE_TIMING), "create an event");
    } else {
      fresh.finished = spare_events_.back();
      spare_events_.pop_back();
    }
    const auto after = std::ranges::find_if(loans_, [&](const Loan& other) { return other.begin > begin; });
    loan = loans_.insert(after, std::move(fresh));
  }
  loan->end = std::max(loan->end, begin + bytes);
  loan->enqueuing = true;
  return {this, &*loan, stream};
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

void ScratchArena::give_back(Loan& loan, CUstream stream) noexcept {
  const bool failed = loan.finished && driver_.EventRecord(loan.finished, stream) != CUDA_SUCCESS;
  const std::scoped_lock lock(mutex_);
  if (failed) loan.finished = nullptr;
  loan.enqueuing = false;
}

}  // namespace detshim
