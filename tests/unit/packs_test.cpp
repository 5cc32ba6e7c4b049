#include "interpose/steer/cudnn/packs.h"

#include <array>
#include <boost/test/unit_test.hpp>

namespace detshim::cudnn {

BOOST_AUTO_TEST_CASE(any_number_of_packs_keep_their_own_data_until_they_are_destroyed) {
  std::array<char, 20> packs{};
  const std::int64_t id = 'x';
  for (char& pack : packs) record_in_pack(&pack, kPackIds, 1, &id);
  // The room that this makes must not split a pack that is half filled in.
  BOOST_TEST(forget_pack(packs.data()));
  for (std::size_t i = packs.size() - 1; i > 0; --i) {
    void* data = &packs[i];
    record_in_pack(data, kPackPointers, 1, static_cast<const void*>(&data));
  }
  for (std::size_t i = 1; i < packs.size(); ++i) {
    BOOST_TEST((bindings_in(&packs[i])[id] == &packs[i]));
    BOOST_TEST(!bindings_in(&packs[i])['y']);
    BOOST_TEST(forget_pack(&packs[i]));
  }
  for (char& pack : packs)
    BOOST_TEST(!(bindings_in(&pack)[id] || is_known_pack(&pack) || forget_pack(&pack)));
  BOOST_TEST(!is_known_pack(nullptr));
}

}  // namespace detshim::cudnn
