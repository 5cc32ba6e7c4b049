#include "cli/comparison.h"

#include <algorithm>
#include <deque>
#include <functional>

namespace detshim::cli {
namespace {

using Kind = TraceLine::Kind;
using Filter = std::function<bool(const Event&)>;
using Key = std::tuple<const std::string*, const std::string*, std::uint64_t, std::uint64_t>;

// Which events to match, and whether their contents count.
struct Sort {
  Kind kind;
  bool with_hash;

  [[nodiscard]] Key key_of(const Event& event) const {
    return {event.rank, event.kernel, event.size, with_hash ? event.hash : 0};
  }

  [[nodiscard]] std::map<Key, std::int64_t> count_in(const Trace& trace) const {
    std::map<Key, std::int64_t> counts;
    for (const Event& event : trace.events) {
      if (event.kind == kind) ++counts[key_of(event)];
    }
    return counts;
  }
};

// Among the events of `own` up to `end_time`.
std::optional<Mismatch> first_where(const Trace& own, Kind kind, std::uint64_t end_time,
                                    const Filter& is_unmatched) {
  std::uint64_t launches = 0;
  for (const Event& event : own.events) {
    if (event.time > end_time) break;
    if (event.kind == kind && is_unmatched(event)) return Mismatch{event, launches};
    launches += event.kind == Kind::launch ? 1 : 0;
  }
  return std::nullopt;
}

// With `has_twins`, only an event counts that the other run has with other contents. `counts` can narrow
// that.
std::optional<Mismatch> first_unmatched(const Trace& own, const Trace& other, Sort sort,
                                        std::uint64_t end_time, bool has_twins, const Filter& counts) {
  const Sort shapes{sort.kind, false};
  auto left = sort.count_in(other);
  auto twins = has_twins ? shapes.count_in(other) : decltype(left)();
  return first_where(own, sort.kind, end_time, [&](const Event& event) {
    const bool has_twin = --twins[shapes.key_of(event)] >= 0;
    return --left[sort.key_of(event)] < 0 && (has_twin || !has_twins) && (!counts || counts(event));
  });
}

std::optional<Mismatch> first_out_of_order(const Trace& own, const Trace& other, std::uint64_t end_time) {
  const Sort shapes{Kind::upload, false};
  std::map<Key, std::deque<std::uint64_t>> hashes;
  for (const Event& event : other.events) {
    if (event.kind == Kind::upload) hashes[shapes.key_of(event)].push_back(event.hash);
  }
  return first_where(own, Kind::upload, end_time, [&](const Event& event) {
    auto& expected = hashes[shapes.key_of(event)];
    if (expected.empty()) return false;
    const bool differs = expected.front() != event.hash;
    expected.pop_front();
    return differs;
  });
}

// When each rank sends each size. Ranks start at different times, so each counts its own launches.
class UploadTimes {
 public:
  explicit UploadTimes(const Trace& trace) {
    std::map<const std::string*, std::uint64_t> launches;
    for (const Event& event : trace.events) {
      std::uint64_t& now = launches[event.rank];
      if (event.kind == Kind::launch) ++now;
      if (event.kind == Kind::upload)
        spans_.try_emplace({event.rank, event.size}, now, now).first->second.last = now;
    }
  }

  [[nodiscard]] bool is_initial(const Event& upload) const { return span_of(upload).last == 0; }
  [[nodiscard]] bool recurs(const Event& upload) const {
    return span_of(upload).first < span_of(upload).last;
  }

 private:
  // How many launches came before the first such upload, and before the last.
  struct Span {
    std::uint64_t first;
    std::uint64_t last;
  };

  [[nodiscard]] Span span_of(const Event& upload) const { return spans_.at({upload.rank, upload.size}); }

  std::map<std::pair<const std::string*, std::uint64_t>, Span> spans_;
};

}  // namespace

std::optional<Mismatch> Mismatches::earliest() const {
  const auto& [first, second] = static_cast<const array&>(*this);
  return !first || (second && second->launches_before < first->launches_before) ? second : first;
}

Comparison compare(const Trace& first, const Trace& second) {
  const auto both_ways = [&](Sort sort, std::array<std::uint64_t, 2> end_times, bool has_twins,
                             const Filter& counts = {}) {
    return Mismatches{{first_unmatched(first, second, sort, end_times[0], has_twins, counts),
                       first_unmatched(second, first, sort, end_times[1], has_twins, counts)}};
  };
  // A run that was cut short may lack a copy that a thread of the other had reached.
  const bool is_cut_short = first.reached_limit || second.reached_limit;
  Comparison found{both_ways({Kind::download, true}, {UINT64_MAX, UINT64_MAX}, is_cut_short), {}, {}, {}, {}};
  if (is_cut_short && !(found.results[0] && found.results[1])) return {};
  if (!found.results.earliest()) return found;
  std::array<std::uint64_t, 2> end_times{};
  std::ranges::transform(found.results, end_times.begin(),
                         [](const auto& result) { return result ? result->event.time : UINT64_MAX; });
  found.uploads = both_ways({Kind::upload, true}, end_times, true);
  found.seeds = both_ways({Kind::launch, true}, end_times, true);
  found.kernels = both_ways({Kind::launch, false}, end_times, false);
  found.upload_order = first_out_of_order(first, second, end_times[0]);
  const auto upload = found.uploads.earliest();
  if (!upload) return found;
  // A layer can have a batch's size, so any initial upload counts, and not only the earliest that differs.
  // Each has a twin, so both runs have its size.
  const std::array times{UploadTimes(first), UploadTimes(second)};
  const Mismatches initial = both_ways({Kind::upload, true}, end_times, true, [&](const Event& event) {
    return times[0].is_initial(event) && times[1].is_initial(event);
  });
  if (first.word_sum && first.word_sum == second.word_sum) {
    found.upload_change = UploadChange::order;
  } else if (initial.earliest()) {
    found.upload_change = UploadChange::initial_values;
    found.uploads = initial;
  } else if (times[0].recurs(upload->event)) {
    found.upload_change = UploadChange::batches;
  }
  return found;
}

}  // namespace detshim::cli
