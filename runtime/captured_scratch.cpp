#include "runtime/captured_scratch.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/lasting.h"
#include "runtime/driver.h"

namespace detshim {
namespace {

// It is used again and never freed, because freeing waits for the GPU.
struct Spare {
  unsigned long long context;
  CUdeviceptr begin;
  std::size_t bytes;
  ScratchClaim::weak_type claim{};
};

struct Registry {
  std::mutex mutex;
  std::vector<std::weak_ptr<const CapturedRange>> ranges;
  std::map<cuuint64_t, ScratchClaim::weak_type> claims;  // on each capture's own scratch
  std::vector<Spare> spares;
};

Registry& registry() { return immortal<Registry>(); }

ScratchClaim hand_out(ScratchClaim::weak_type& record, CUdeviceptr begin) {
  ScratchClaim claim = std::make_shared<CUdeviceptr>(begin);
  record = claim;
  return claim;
}

}  // namespace

std::shared_ptr<const CapturedRange> note_captured(const CapturedRange& range) {
  auto kept = std::make_shared<const CapturedRange>(range);
  const std::scoped_lock lock(registry().mutex);
  std::erase_if(registry().ranges, [](const auto& other) { return other.expired(); });
  registry().ranges.emplace_back(kept);
  return kept;
}

std::vector<CapturedRange> captured_ranges() {
  std::vector<CapturedRange> ranges;
  const std::scoped_lock lock(registry().mutex);
  for (const auto& range : registry().ranges) {
    if (const auto live = range.lock()) ranges.push_back(*live);
  }
  return ranges;
}

ScratchClaim claim_scratch(const CapturedRange& whole) {
  const std::scoped_lock lock(registry().mutex);
  std::erase_if(registry().claims, [](const auto& entry) { return entry.second.expired(); });
  if (const auto [own, is_free] = registry().claims.try_emplace(whole.capture); is_free)
    return hand_out(own->second, whole.begin);
  Spare fresh{0, 0, whole.end - whole.begin};
  check(driver().CtxGetId(whole.context, &fresh.context), "identify a context");
  for (Spare& spare : registry().spares) {
    if (spare.context == fresh.context && spare.bytes >= fresh.bytes && spare.claim.expired())
      return hand_out(spare.claim, spare.begin);
  }
  const ContextScope scope(whole.context);
  const RelaxedCapture relaxed;
  check(driver().MemAlloc(&fresh.begin, fresh.bytes), "get scratch for a second copy of a graph");
  return hand_out(registry().spares.emplace_back(fresh).claim, fresh.begin);
}

}  // namespace detshim
