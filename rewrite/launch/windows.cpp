#include "rewrite/launch/windows.h"

#include <cstring>

#include "base/declined.h"

namespace detshim::rewriter {
namespace {

using OriginKind = ptx::Origin::Kind;
using Use = ptx::Window::Use;

constexpr Span kNothing{~Word{0}, 0};

// Lesser parameters are null, or are sizes.
constexpr Word kLeastAddress = 4096;

// Pointers that are closer are taken for columns of one array. Allocators leave at least the first distance,
// and the second can be longer because a kernel writes an element once but may read it many times.
constexpr Word kNearestRead = 256;
constexpr Word kNearestWritten = 64 << 10;

// How far an array may reach both ways, where its allocation is not known.
constexpr Word kLongestArray = Word{1} << 38;

Span hull_of(Span a, Span b) { return {std::min(a.begin, b.begin), std::max(a.end, b.end)}; }

Word granule_from(Word address) {
  return (address >> kGranuleLog2) + (address % (1U << kGranuleLog2) != 0 ? 1 : 0);
}

Range covering(Span span) {
  if (span.begin >= span.end) return {};
  const Word first = span.begin >> kGranuleLog2;
  return {static_cast<unsigned>(first),
          static_cast<unsigned>(std::min<Word>(granule_from(span.end) - first, ~0U))};
}

}  // namespace

Source::Source(const ptx::Deferral& plan, const ptx::Origin& origin)
    : kind(origin.kind), place(origin.parameter), offset(origin.offset) {
  if (kind != OriginKind::global) return;
  place = std::ranges::find(plan.variables, origin.variable) - plan.variables.begin();
  const bool is_table = place == plan.variables.size();
  if (is_table) kind = OriginKind::unknown;
}

Span Source::array_in(const Memory& memory) const {
  if (kind == OriginKind::unknown) return {0, 0};
  if (kind == OriginKind::global) return memory.variables[place];
  if (place >= memory.parameters.size()) throw Declined("its code does not fit its parameters");
  Word pointer = 0;
  std::memcpy(&pointer, static_cast<const char*>(memory.parameters[place]) + offset, sizeof(pointer));
  return {pointer, pointer + 1};
}

class Windows::Launch {
 public:
  Launch(const std::vector<Window>& windows, const Memory& memory) : windows_(windows), memory_(memory) {}

  [[nodiscard]] Range zone_of(std::size_t add) {
    Span zone = kNothing;
    for (const Source& source : windows_[add].sources) {
      const Span array = array_of(source);
      if (source.kind == OriginKind::unknown) {
        may_overlap = true;
        zone = {};
      } else if (array.begin >= kLeastAddress) {
        zone = hull_of(zone, reach_of(add, array, source.kind == OriginKind::global));
      }
    }
    return covering(zone);
  }

  // The stretch around its pointer that no zone overlaps, or without a pointer, the longest after a zone.
  [[nodiscard]] Range gap_for(const Window& window, std::vector<Range> zones) const {
    for (std::size_t add = 0; add < zones.size(); ++add) {
      if (misses(window, add)) zones[add] = {};
    }
    std::erase_if(zones, [](Range zone) { return zone.count == 0; });
    Word pointer = 0;
    for (const Source& source : window.sources) pointer = std::max(pointer, array_of(source).begin);
    if (pointer >= kLeastAddress || zones.empty())
      return gap_at(static_cast<unsigned>(granule_from(pointer)), zones);
    Range longest;
    for (const Range zone : zones)
      longest = std::ranges::max(longest, gap_at(zone.first + zone.count, zones), {}, &Range::count);
    return longest;
  }

  bool may_overlap = false;

 private:
  static Range gap_at(unsigned granule, const std::vector<Range>& zones) {
    unsigned below = ~0U;
    unsigned above = ~0U;
    for (const Range zone : zones) {
      if (granule - zone.first < zone.count || zone.count == ~0U) return {};
      below = std::min(below, granule - (zone.first + zone.count));
      above = std::min(above, zone.first - granule);
    }
    return zones.empty() ? Range{0, ~0U} : Range{granule - below, below + above};
  }

  [[nodiscard]] Span array_of(const Source& source) const { return source.array_in(memory_); }

  [[nodiscard]] bool misses(const Window& window, std::size_t add) const {
    const Word distance = array_of(window.sources[0]).begin - array_of(windows_[add].sources[0]).begin;
    return distance + kLongestArray < 2 * kLongestArray &&
           ptx::are_apart(windows_[add].footprints, window.footprints, static_cast<std::int64_t>(distance));
  }

  // A pointer may stand at its array's end, or a little before its start and so in the allocation before.
  [[nodiscard]] bool are_in_two_allocations(Word one, Word other) const {
    const auto [lower, upper] = std::minmax(one, other);
    const auto allocation = memory_.allocation_at(lower);
    return allocation && upper > allocation->end &&
           (lower == allocation->begin || allocation->end - lower >= kNearestWritten);
  }

  [[nodiscard]] Span reach_of(std::size_t add, Span array, bool is_whole) {
    const Span nearby{array.begin - std::min(array.begin, kLongestArray), array.begin + kLongestArray};
    const Span allocation = is_whole ? array : memory_.allocation_at(array.begin).value_or(nearby);
    Span reach = allocation;
    for (const Window& window : windows_) {
      if (window.use == Use::add || misses(window, add)) continue;
      for (const Source& source : window.sources) {
        const Span other = array_of(source);
        // What cannot be put right as the kernel runs would stop the job, so there doubt is enough.
        const bool is_in_doubt =
            window.use == Use::other && other.begin - array.begin + kNearestRead - 1 < 2 * kNearestRead - 1;
        if (other.contains(array.begin) || array.contains(other.begin) || is_in_doubt)
          throw Declined("it was given the array that it adds to as another argument or variable too");
        may_overlap = may_overlap || source.kind == OriginKind::unknown ||
                      (other.begin != 0 && !are_in_two_allocations(array.begin, other.begin));
        if (!allocation.contains(other.begin) || other.begin < kLeastAddress) continue;
        if (other.begin < array.begin) {
          reach.begin = array.begin;
        } else if (other.begin - array.begin >= (window.use == Use::write ? kNearestWritten : kNearestRead)) {
          reach.end = std::min(reach.end, other.begin);
        }
      }
    }
    return reach;
  }

  const std::vector<Window>& windows_;
  const Memory& memory_;
};

Windows::Windows(const ptx::Deferral& plan) {
  for (const ptx::Window& window : plan.windows) {
    auto& sources = windows_.emplace_back(Window{window.use, {}, window.footprints}).sources;
    for (const ptx::Origin& origin : window.origins) sources.emplace_back(plan, origin);
  }
}

Windows::Ranges Windows::ranges_in(const Memory& memory) const {
  Launch launch(windows_, memory);
  // The adds' windows come first.
  std::vector<Range> zones;
  while (zones.size() < windows_.size() && windows_[zones.size()].use == Use::add)
    zones.push_back(launch.zone_of(zones.size()));
  Ranges ranges{launch.may_overlap, zones};
  for (auto zone = zones.begin(); zone != zones.end(); ++zone) {
    const auto is_same = [zone](Range other) {
      return other.first == zone->first && other.count == zone->count;
    };
    if (std::none_of(zones.begin(), zone, is_same))
      ranges.added_bytes += std::size_t{zone->count} << kGranuleLog2;
  }
  ranges.each.resize(windows_.size());
  for (std::size_t i = zones.size(); i < windows_.size(); ++i)
    ranges.each[i] = launch.gap_for(windows_[i], zones);
  return ranges;
}

}  // namespace detshim::rewriter
