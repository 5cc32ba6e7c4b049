#include "replacements/primitives/sort_by_key.h"

#include <bit>
#include <utility>

#include "runtime/queue.h"

namespace detshim {
namespace {

constexpr int kMaxPasses = 32 / sort::kDigitBits;

std::size_t buffer_bytes(int count) { return scratch_aligned(count * sizeof(KeyedRow)); }
bool fits_in_runs(int count) { return count <= sort::kRun * sort::kMaxRuns; }
bool has_short_tiles(int count) { return count <= 1 << 19; }
std::int64_t tiles_of(int count) {
  return ceil_div(ceil_div(count, sort::kThreads),
                  has_short_tiles(count) ? sort::kShortTileItems : sort::kLongTileItems);
}
std::int64_t groups_of(int count) { return ceil_div(tiles_of(count), sort::kGroupTiles); }

Keys sorted_keys(const KeyedRow* rows, const Keys& original) {
  return {rows, Keys::Form::keyed_rows, 0, original.range};
}

}  // namespace

std::size_t sort_scratch_bytes(int count) {
  return 2 * buffer_bytes(count) +
         (tiles_of(count) + kMaxPasses * groups_of(count)) * sort::kDigits * sizeof(int);
}

unsigned* zero_after_sort(int count, std::byte* scratch) {
  return fits_in_runs(count) ? reinterpret_cast<unsigned*>(scratch + 2 * buffer_bytes(count)) : nullptr;
}

Keys sort_by_key(Queue& queue, const Keys& keys, int count, std::byte* scratch) {
  auto* front = reinterpret_cast<KeyedRow*>(scratch);
  auto* back = reinterpret_cast<KeyedRow*>(scratch + buffer_bytes(count));
  // The low bits of kNoKey must sort after every key, so there is room for one value more than the range.
  const int bits = static_cast<int>(std::bit_width(keys.range));

  const sort::RunParams runs{keys, front, count, bits, zero_after_sort(count, scratch)};
  if (count <= sort::kCountingMaxRows) {
    queue.launch({"sort_by_counting"}, ceil_div(count, kWarp), sort::kCountingThreads, runs);
    return sorted_keys(front, keys);
  }
  if (fits_in_runs(count)) {
    queue.launch({"sort_runs"}, ceil_div(count, sort::kRun), sort::kThreads, runs);
    queue.launch({"sort_merge"}, ceil_div(count, sort::kMergeRows), sort::kThreads,
                 sort::MergeParams{front, back, count});
    return sorted_keys(back, keys);
  }

  const int passes = static_cast<int>(ceil_div(bits, sort::kDigitBits));
  const int digit_bits = static_cast<int>(ceil_div(bits, passes));
  auto* tile_counts = reinterpret_cast<int*>(scratch + 2 * buffer_bytes(count));
  int* group_counts = tile_counts + tiles_of(count) * sort::kDigits;
  const std::int64_t group_ints = groups_of(count) * sort::kDigits;
  queue.zero(group_counts, passes * group_ints * sizeof(int));
  const std::string_view tile = has_short_tiles(count) ? "short" : "long";
  Keys current = keys;
  for (int pass = 0; pass < passes; ++pass) {
    const sort::PassParams params{current,
                                  front,
                                  tile_counts,
                                  group_counts + pass * group_ints,
                                  count,
                                  pass * digit_bits,
                                  (1U << digit_bits) - 1};
    queue.launch({"sort_count", tile}, tiles_of(count), sort::kThreads, params);
    queue.launch({"sort_scatter", tile}, tiles_of(count), sort::kThreads, params);
    current = sorted_keys(front, keys);
    std::swap(front, back);
  }
  return current;
}

}  // namespace detshim
