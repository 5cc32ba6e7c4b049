#include "interpose/steer/cudnn/engine_order.h"

#include <algorithm>
#include <boost/test/unit_test.hpp>

namespace detshim::cudnn {
namespace {

// A stand-in for cuDNN. The heuristics' descriptor is a list of engines, and any other points at one.
using Engine = std::optional<Notes>;  // nothing if it will not give its notes
using Slot = const Engine*;

int fetches = 0;  // of the whole list, which is slow in cuDNN

Slot& slot_of(Descriptor descriptor) { return *static_cast<Slot*>(descriptor); }

Status get_attribute(Descriptor descriptor, Attribute name, ValueType, std::int64_t capacity,
                     std::int64_t* count, void* values) {
  auto* descriptors = static_cast<Descriptor*>(values);
  if (name == kHeuristicsResults) {
    const auto& engines = *static_cast<std::vector<Engine>*>(descriptor);
    *count = std::ssize(engines);
    fetches += capacity > 0 ? 1 : 0;
    for (std::int64_t i = 0; i < std::min(capacity, *count); ++i) slot_of(descriptors[i]) = &engines[i];
  } else if (name == kConfigEngine) {
    slot_of(descriptors[0]) = slot_of(descriptor);
  } else {
    const Engine& notes = *slot_of(descriptor);
    if (!notes) return kNotSupported;
    *count = std::ssize(*notes);
    std::ranges::copy(*notes, static_cast<int*>(values));
  }
  return kSuccess;
}

using Order = std::vector<std::size_t>;

Listing listing_of(std::vector<Engine>& engines, const std::optional<ConvGeometry>& geometry) {
  Library library{};
  library.get_attribute = get_attribute;
  library.create_descriptor = [](DescriptorType, Descriptor* made) {
    return *made = static_cast<void*>(new Slot{}), kSuccess;
  };
  library.destroy = [](Descriptor made) { return delete &slot_of(made), kSuccess; };
  Listing listing;
  fetches = 0;
  BOOST_REQUIRE(list_deterministic_first(library, &engines, geometry, listing) == kSuccess);
  BOOST_TEST(fetches <= 1);
  return listing;
}

// The places in `engines` of what a program is shown.
Order listed(std::vector<Engine> engines, std::optional<int> filter_side) {
  std::optional<ConvGeometry> geometry;
  if (filter_side) geometry.emplace().w = {{8, 8, 1, *filter_side, *filter_side}, {}};
  Order order;
  for (const auto& config : listing_of(engines, geometry).configs)
    order.push_back(slot_of(config.get()) - engines.data());
  return order;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(engine_listing)

BOOST_AUTO_TEST_CASE(only_a_small_filter_puts_exact_tensor_cores_before_a_leading_fft) {
  std::vector<Notes> notes{{kNondeterministicNote, kTensorCoreNote},
                           {kFftNote},
                           {},
                           {kTensorCoreNote, kNarrowsInputsNote},
                           {kTensorCoreNote}};
  const Order deterministic_first{1, 2, 3, 4, 0};
  BOOST_TEST((engine_order(notes, 9) == Order{4, 1, 2, 3, 0}));
  BOOST_TEST(engine_order(notes, 10) == deterministic_first);
  BOOST_TEST(engine_order(notes, std::nullopt) == deterministic_first);
  std::swap(notes[1], notes[2]);
  BOOST_TEST(engine_order(notes, 9) == deterministic_first);
  BOOST_TEST(engine_order({}, 9).empty());
}

BOOST_AUTO_TEST_CASE(the_list_is_fetched_once_and_an_engine_without_notes_goes_last) {
  const std::vector<Engine> engines{Notes{kNondeterministicNote}, std::nullopt, Notes{kFftNote}, Notes{},
                                    Notes{kTensorCoreNote}};
  BOOST_TEST((listed(engines, 5) == Order{2, 3, 4, 0, 1}));
  BOOST_TEST((listed(engines, std::nullopt) == Order{2, 3, 4, 0, 1}));
  BOOST_TEST((listed(engines, 3) == Order{4, 2, 3, 0, 1}));
  BOOST_TEST(listed({}, 3).empty());
}

BOOST_AUTO_TEST_CASE(only_a_narrow_filter_gradient_that_cudnn_would_add_atomically_takes_the_own_kernel) {
  std::vector<Engine> engines{Notes{kNondeterministicNote}, Notes{}};
  const auto takes_it = [&](const auto& change) {
    ConvGeometry geometry{};
    geometry.direction = ConvDirection::filter_gradient;
    geometry.dtype = DType::f32;
    geometry.x = {{8, 3, 1, 64, 64}, {}};
    geometry.w = {{64, 3, 1, 3, 3}, {}};
    change(geometry);
    return listing_of(engines, geometry).takes_own_kernel;
  };
  BOOST_TEST(takes_it([](ConvGeometry&) {}));
  BOOST_TEST(!takes_it([](ConvGeometry& g) { g.direction = ConvDirection::data_gradient; }));
  BOOST_TEST(!takes_it([](ConvGeometry& g) { g.dtype = DType::f16; }));
  BOOST_TEST(!takes_it([](ConvGeometry& g) { g.w.size[0] = 65; }));
  BOOST_TEST(!takes_it([](ConvGeometry& g) { g.x.size[1] = g.w.size[1] = 4; }));
  BOOST_TEST(!takes_it([](ConvGeometry& g) { g.x.size[1] = 6; }));
  BOOST_TEST(!takes_it([&](ConvGeometry&) { std::swap(engines[0], engines[1]); }));
}

BOOST_AUTO_TEST_CASE(an_engine_with_a_false_mark_is_banned_only_in_its_release_direction_and_gpu) {
  using enum ConvDirection;
  const auto sm_86 = [] { return std::optional(86); };
  BOOST_TEST((unmarked_engines(92301, forward, sm_86) == Engines{5}));
  BOOST_TEST((unmarked_engines(92301, forward, [] { return std::optional<int>(); }) == Engines{5}));
  BOOST_TEST(unmarked_engines(92301, forward, [] { return std::optional(90); }).empty());
  BOOST_TEST(unmarked_engines(92301, data_gradient, sm_86).empty());
  for (const std::size_t version : {8907, 92200, 92400})
    BOOST_TEST(unmarked_engines(version, forward, sm_86).empty());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::cudnn
