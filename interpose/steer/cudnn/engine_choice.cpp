#include "interpose/steer/cudnn/engine_choice.h"

#include <algorithm>

namespace detshim::cudnn {
namespace {

// Allocators round up, and PyTorch's tuner drops every plan that needs over half of a request that failed.
bool is_ample(std::int64_t free_bytes, std::int64_t workspace_bytes) {
  constexpr std::int64_t kRounding = 64 << 20;
  return (free_bytes - kRounding) / 2 >= workspace_bytes;
}

}  // namespace

bool EngineChoice::is_open_for(const std::optional<ConvGeometry>& geometry) {
  const std::scoped_lock lock(mutex_);
  return !running_ && geometry && geometry == geometry_;
}

void EngineChoice::add(const Candidate& candidate) {
  const std::scoped_lock lock(mutex_);
  if (Entry* known = entry_of(candidate.config_serial); !known) {
    entries_.push_back({candidate});
  } else if (!known->plan && !running_) {
    known->plan = candidate.plan;
  }
}

EngineChoice::Verdict EngineChoice::begin_run(std::uint64_t config_serial) {
  const std::scoped_lock lock(mutex_);
  if (!running_) {
    running_ = config_serial;
    first_ = passed_over_by(*entry_of(config_serial));
  }
  if (running_ != config_serial) return {};
  if (!first_) return {true};
  // The program may know the engine to be faulty, so a plan that it threw away is not forced on it.
  const Candidate& first = entries_[*first_];
  return {true, true, first.plan ? std::optional(first) : std::nullopt};
}

void EngineChoice::run_failed(std::uint64_t config_serial) {
  const std::scoped_lock lock(mutex_);
  running_.reset();
  first_.reset();
  entry_of(config_serial)->has_failed = true;
}

void EngineChoice::keep_first() {
  const std::scoped_lock lock(mutex_);
  keeps_first_ = true;
}

bool EngineChoice::adopt_or_forget(Descriptor descriptor, OnDescriptor destroy) {
  const std::scoped_lock lock(mutex_);
  const auto entry = std::ranges::find_if(entries_, [descriptor](const Entry& one) {
    return one.plan == descriptor || one.config == descriptor;
  });
  if (entry == entries_.end()) return false;
  if (keeps_first_ && first_ == entry - entries_.begin()) {
    adopted_.emplace_back(descriptor, destroy);
    return true;
  }
  if (descriptor == entry->config) {
    entry->config = nullptr;
    return false;
  }
  entry->plan = nullptr;
  if (!running_ && entry->deterministic && entry->workspace_bytes > 0)
    entry->was_affordable = is_ample(free_bytes_(), entry->workspace_bytes);
  return false;
}

EngineChoice::Entry* EngineChoice::entry_of(std::uint64_t config_serial) {
  const auto found = std::ranges::find(entries_, config_serial, &Entry::config_serial);
  return found == entries_.end() ? nullptr : &*found;
}

std::optional<std::size_t> EngineChoice::passed_over_by(const Entry& own) {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const Entry& other = entries_[i];
    // An atomic engine also gives way to a later one, which a fallback list can bring.
    if (&other == &own && own.deterministic) break;
    // Atomic engines all end in the same kernel of ours, so passing over one changes nothing.
    if (!other.deterministic || other.has_failed) continue;
    // What was thrown away for any reason but memory is thrown away in every run.
    if (other.plan || (!other.was_affordable && other.workspace_bytes > own.workspace_bytes)) return i;
  }
  return std::nullopt;
}

}  // namespace detshim::cudnn
