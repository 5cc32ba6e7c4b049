// How attention's gradient is shared out among launches, planned against the fake driver in this process.
#define BOOST_TEST_MODULE attention
#include <bit>
#include <boost/test/unit_test.hpp>

#include "formats/settings.h"
#include "replacements/replacements.h"
#include "replacements/specs.h"
#include "runtime/queue.h"
#include "tests/hooks/fake_driver.h"

namespace detshim::test {
namespace {

using Changes = std::vector<ArgumentChange>;

constexpr std::uintptr_t kPlainStream = 1;
constexpr std::int64_t kFloatBytes = sizeof(float);

Queue queue_on(DeviceContext& context, std::uintptr_t stream) {
  return {context, std::bit_cast<CUstream>(stream)};
}

// A launch of a kernel that takes one struct, which the built-in signatures lay out.
class Launch {
 public:
  Launch(const std::string& name, std::size_t bytes, const Grid& grid)
      : grid(grid), sizes_{bytes}, bytes_(bytes, '\0') {
    static const Database database(all_replacements());
    match_ = database.match(name, sizes_);
    BOOST_REQUIRE(match_.remedy == Remedy::redirect);
  }

  [[nodiscard]] Launch with(const Changes& changes) const {
    Launch changed = *this;
    const void* value = bytes_.data();
    if (!changes.empty())
      changed.bytes_ = Arguments(match_, sizes_, {&value, 1}, {}).changed_parameters(changes).at(0);
    return changed;
  }

  std::int64_t operator[](std::string_view name) const {
    const void* value = bytes_.data();
    return static_cast<std::int64_t>(Arguments(match_, sizes_, {&value, 1}, {}).bits(name));
  }

  // The launches of the same kernel that are made in its place.
  void replace(Queue queue, std::vector<Launch>& made) const {
    static std::pair<const Launch*, std::vector<Launch>*> current;
    current = {this, &made};
    fake_take_launches_ex([](const unsigned* shape, void** parameters) {
      Launch& copy = current.second->emplace_back(*current.first);
      copy.grid = {shape[0], shape[1], shape[2]};
      copy.bytes_.assign(static_cast<const char*>(parameters[0]), copy.bytes_.size());
    });
    void* value = const_cast<char*>(bytes_.data());
    const detshim::Launch original{nullptr, {}, &value, nullptr};
    queue.stand_in_for(original);
    plan_replacement({match_, sizes_, {&value, 1}, {grid}}).enqueue(queue);
  }

  [[nodiscard]] std::vector<Launch> replaced(std::size_t scratch = kDefaultScratch,
                                             std::uintptr_t stream = kPlainStream) const {
    DeviceContext context(scratch);
    std::vector<Launch> made;
    replace(queue_on(context, stream), made);
    return made;
  }

  [[nodiscard]] bool is_only_narrowed_to(const std::vector<Launch>& made) const {
    return made.size() == 1 && made[0].bytes_ == bytes_ && made[0].grid == Grid{1, grid[1], grid[2]};
  }

  Grid grid;

 private:
  Match match_;
  std::vector<std::size_t> sizes_;
  std::string bytes_;
};

constexpr std::int64_t kOut = 0x1000;
constexpr std::int64_t kWorkspace = 0x2000;

Launch flash(unsigned heads) {
  return Launch(
             "void pytorch_flash::flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel<Flash_bwd_kernel_traits<64, "
             "128, 128, 8, 4, 4, 4, false, false, cutlass::half_t, ...>",
             648, {16, 1, heads})
      .with({{"batch", 1},
             {"heads", heads},
             {"query_count", 2000},
             {"padded_query_count", 2048},
             {"width", 60},
             {"padded_width", 64},
             {"out", kOut}});
}

constexpr std::int64_t kBatch = 2;
constexpr std::int64_t kHeads = 4;
constexpr std::int64_t kKeyCount = 1000;
constexpr std::int64_t kWidth = 32;
constexpr std::int64_t kKeyFloats = kHeads * kWidth;
constexpr std::int64_t kQueryFloats = 300 * kKeyFloats;
constexpr std::int64_t kQueries = 0x100000;
constexpr std::int64_t kKeys = 0x900000;

Launch efficient() {
  return Launch("fmha_cutlassB_f32_aligned_64x64_k32_sm80(...)", 464, {16, kHeads, kBatch})
      .with({{"batch", kBatch},
             {"heads", kHeads},
             {"query_count", kQueryFloats / kKeyFloats},
             {"key_count", kKeyCount},
             {"width", kWidth},
             {"value_width", kWidth},
             {"packing", 1},
             {"queries", kQueries},
             {"queries_stride", kQueryFloats},
             {"keys", kKeys},
             {"keys_stride", kKeyCount * kKeyFloats},
             {"key_row_stride", kKeyFloats},
             {"out", kOut},
             {"out_stride", kQueryFloats},
             {"out_head_stride", kWidth},
             {"workspace", kWorkspace}});
}

// What one block of the grid reads: its queries' and keys' addresses, and the number of keys.
using Block = std::array<std::int64_t, 3>;

std::vector<Block> blocks_of(const std::vector<Launch>& launches) {
  std::vector<Block> blocks;
  for (const Launch& launch : launches) {
    for (std::int64_t z = 0; z < launch.grid[2]; ++z) {
      blocks.push_back({launch["queries"] + z * launch["queries_stride"] * kFloatBytes,
                        launch["keys"] + z * launch["keys_stride"] * kFloatBytes, launch["key_count"]});
    }
  }
  return blocks;
}

}  // namespace

BOOST_AUTO_TEST_CASE(flash_gets_a_part_for_each_block_that_the_gpu_has_room_for) {
  const auto made = flash(32).replaced();
  BOOST_REQUIRE(made.size() == 1);
  BOOST_TEST((made[0].grid == Grid{kFakeMultiprocessors / 32, 1, 32}));
  BOOST_TEST(made[0]["has_parts"] == 1);
  BOOST_TEST(made[0]["part_stride"] == 32 * 2048 * 64);
  BOOST_TEST(made[0]["out"] != kOut);
  BOOST_TEST(flash(1).replaced().at(0).grid[0] == 16);
}

BOOST_AUTO_TEST_CASE(flashs_parts_follow_neither_scratch_nor_a_capture) {
  const Grid grid = flash(32).replaced().at(0).grid;
  BOOST_TEST((flash(32).replaced(96 << 20).at(0).grid == grid));
  BOOST_TEST((flash(32).replaced(kDefaultScratch, kCapturingStream).at(0).grid == grid));
  BOOST_CHECK_THROW(static_cast<void>(flash(32).replaced(0)), Declined);
}

BOOST_AUTO_TEST_CASE(flashs_own_kernel_runs_for_whatever_detshims_does_not_compute) {
  const Launch plain = flash(1).with({{"key_heads", 1},
                                      {"width", 64},
                                      {"query_count", 1},
                                      {"padded_query_count", 128},
                                      {"key_count", 1},
                                      {"kept_share", std::bit_cast<std::int32_t>(1.0F)}});
  BOOST_TEST(plain.replaced().empty());
  for (const ArgumentChange& change : Changes{{"kept_share", std::bit_cast<std::int32_t>(0.9F)},
                                              {"cap", std::bit_cast<std::int32_t>(30.0F)},
                                              {"slopes", 16},
                                              {"has_parts", 1},
                                              {"key_padding", 16},
                                              {"key_counts", 16},
                                              {"width", 256},
                                              {"queries", 8},
                                              {"packs_log_sums", 1}})
    BOOST_TEST(plain.with({change}).replaced().size() == 1, change.name);
}

BOOST_AUTO_TEST_CASE(flash_gets_one_block_where_parts_cannot_help_or_the_layout_is_strange) {
  BOOST_TEST(flash(128).is_only_narrowed_to(flash(128).replaced()));
  for (const ArgumentChange& change : Changes{{"heads", 31},
                                              {"batch", 2},
                                              {"starts", 8},
                                              {"padded_query_count", 2000},
                                              {"padded_width", 32},
                                              {"out", kOut + 4}}) {
    const Launch launch = flash(32).with({change});
    BOOST_TEST(launch.is_only_narrowed_to(launch.replaced()), change.name);
  }
}

BOOST_AUTO_TEST_CASE(flash_is_declined_before_any_launch_if_another_stream_holds_the_scratch) {
  DeviceContext context(kDefaultScratch);
  BOOST_REQUIRE(queue_on(context, kStuckStream).scratch(kDefaultScratch));
  std::vector<Launch> made;
  BOOST_CHECK_THROW(flash(32).replace(queue_on(context, kPlainStream), made), Declined);
  BOOST_TEST(made.empty());
}

BOOST_AUTO_TEST_CASE(efficient_takes_each_key_once_and_in_order_whatever_the_scratch) {
  std::vector<Block> expected;
  for (std::int64_t entry = 0; entry < kBatch; ++entry) {
    for (std::int64_t key = 0; key < kKeyCount; key += 64) {
      expected.push_back({kQueries + entry * kQueryFloats * kFloatBytes,
                          kKeys + (entry * kKeyCount + key) * kKeyFloats * kFloatBytes,
                          std::min<std::int64_t>(64, kKeyCount - key)});
    }
  }
  for (const std::size_t scratch : {std::size_t{0}, std::size_t{4} << 20, kDefaultScratch}) {
    for (const std::uintptr_t stream : {kPlainStream, kCapturingStream}) {
      const auto made = efficient().replaced(scratch, stream);
      BOOST_TEST((blocks_of(made) == expected), scratch << " bytes on stream " << stream);
      for (const Launch& launch : made) {
        const std::int64_t room = launch["out"] == kWorkspace ? kBatch * kQueryFloats * kFloatBytes
                                                              : static_cast<std::int64_t>(scratch);
        BOOST_TEST(launch.grid[2] * kQueryFloats * kFloatBytes <= room);
        BOOST_TEST(launch["bias"] == 0);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(efficient_gets_one_block_where_a_keys_number_matters_or_the_layout_is_strange) {
  for (const ArgumentChange& change : Changes{{"is_causal", 1},
                                              {"dropout", std::bit_cast<std::int32_t>(0.1F)},
                                              {"starts", 8},
                                              {"packing", 3},
                                              {"batch", 1},
                                              {"heads", 3},
                                              {"key_count", 200},
                                              {"out_stride", 4},
                                              {"out_head_stride", 4},
                                              {"workspace", 0}}) {
    const Launch launch = efficient().with({change});
    BOOST_TEST(launch.is_only_narrowed_to(launch.replaced()), change.name);
  }
}

}  // namespace detshim::test
