#include "interpose/cudnn/engine_order.h"

#include <algorithm>
#include <boost/test/unit_test.hpp>

namespace detshim::cudnn {
namespace {

// A stand-in for cuDNN. The heuristics' descriptor is a list of engines, and any other points at one.
using Engine = std::optional<Notes>;  // nothing if it will not give its notes
using Slot = const Engine*;

Slot& slot_of(Descriptor descriptor) { return *static_cast<Slot*>(descriptor); }

Status get_attribute(Descriptor descriptor, Attribute name, ValueType, std::int64_t capacity,
                     std::int64_t* count, void* values) {
  auto* descriptors = static_cast<Descriptor*>(values);
  if (name == kHeuristicsResults) {
    const auto& engines = *static_cast<std::vector<Engine>*>(descriptor);
    *count = std::ssize(engines);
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

// The places in `engines` of what a program with room for `capacity` is shown.
Order listed(std::vector<Engine> engines, std::size_t capacity, std::optional<int> filter_side) {
  Library library{};
  library.get_attribute = get_attribute;
  library.create_descriptor = [](DescriptorType, Descriptor* made) {
    return *made = static_cast<void*>(new Slot{}), kSuccess;
  };
  library.destroy = [](Descriptor made) { return delete &slot_of(made), kSuccess; };
  std::optional<ConvGeometry> geometry;
  if (filter_side) geometry.emplace().w = {{8, 8, 1, *filter_side, *filter_side}, {}};
  std::vector<Slot> slots(capacity);
  std::vector<Descriptor> configs(capacity);
  std::ranges::transform(slots, configs.begin(), [](Slot& slot) { return static_cast<void*>(&slot); });
  std::int64_t count = -1;
  BOOST_REQUIRE(list_deterministic_first(library, &engines, geometry, configs, count) == kSuccess);
  Order order(count);
  for (std::int64_t i = 0; i < count; ++i) order[i] = slots.at(i) - engines.data();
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

BOOST_AUTO_TEST_CASE(a_program_with_little_room_is_shown_the_best_of_the_whole_list) {
  const std::vector<Engine> engines{Notes{kNondeterministicNote}, std::nullopt, Notes{kFftNote}, Notes{},
                                    Notes{kTensorCoreNote}};
  BOOST_TEST((listed(engines, 9, 5) == Order{2, 3, 4, 0, 1}));
  BOOST_TEST((listed(engines, 2, std::nullopt) == Order{2, 3}));
  BOOST_TEST((listed(engines, 2, 3) == Order{4, 2}));
  BOOST_TEST(listed({}, 2, 3).empty());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::cudnn
