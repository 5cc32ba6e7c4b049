#include "base/handle_cache.h"

#include <boost/test/unit_test.hpp>
#include <vector>

namespace detshim {

BOOST_AUTO_TEST_CASE(a_handle_cache_keeps_each_value_as_it_grows_and_forgets_on_request) {
  HandleCache<int> cache;
  const std::vector<char> handles(5000);
  std::vector<int> values(handles.size());
  const auto count_found = [&] {
    std::size_t found = 0;
    for (std::size_t i = 0; i < handles.size(); ++i) {
      const int* value = cache.find(&handles[i]);
      BOOST_TEST((!value || value == &values[i]));
      found += value ? 1 : 0;
    }
    return found;
  };
  for (int round = 0; round < 2; ++round) {
    BOOST_TEST(count_found() == 0);
    for (std::size_t i = 0; i < handles.size(); ++i) {
      cache.insert(&handles[i], &values[i]);
      if (i % 2 == 1) cache.insert(&handles[i - 1], nullptr);
    }
    BOOST_TEST(count_found() == handles.size() / 2);
    BOOST_TEST(!cache.find(handles.data()));
    BOOST_TEST(!cache.find(nullptr));
    cache.clear();
  }
}

}  // namespace detshim
