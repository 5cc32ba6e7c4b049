// Many threads, and long jobs.

#include "base/formatted.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

constexpr int kCapturedInRound = 3;

Output churn(int threads, int rounds, int launches, const std::string& settings = "",
             const std::string& wrapper = "") {
  const Output output = run_on_fakes(formatted("{} '{}' '{}' {} {} {}", wrapper, fake("churn"),
                                               DETSHIM_SELF_TEST_PTX, threads, rounds, launches),
                                     "FAKE_QUIET=1 DETSHIM_MODE=strict " + settings);
  BOOST_TEST(output.status == 0, output.err);
  const int total = threads * rounds * (launches + kCapturedInRound);
  CHECK_HAS(output.err, formatted("{} launches seen", total));
  for (const char* outcome : {"redirected", "rewritten"})
    CHECK_HAS(output.err, formatted("{:<10} {:>7}", outcome, total / 3));
  return output;
}

}  // namespace

BOOST_AUTO_TEST_CASE(thirty_two_threads_lose_no_launch_while_contexts_modules_and_graphs_come_and_go) {
  churn(32, 20, 300);
}

BOOST_AUTO_TEST_CASE(thread_sanitizer_finds_no_race, *needs("libtsan.so")) {
  const TemporaryFolder folder;
  const std::string preload = system_library("libtsan.so") + ":" + fake("libdetshim_tsan.so");
  // Without address randomisation, of which some kernels have more than the sanitizer can take.
  const Output output = churn(32, 3, 30, "LD_PRELOAD= DETSHIM_REPORT=" + quoted(folder.path() + "/r.json"),
                              "setarch -R env LD_PRELOAD=" + quoted(preload));
  CHECK_LACKS(output.err, "ThreadSanitizer");
}

BOOST_AUTO_TEST_CASE(ten_million_launches_leave_memory_flat) {
  constexpr int kRounds = 1000;
  std::istringstream figures(churn(1, kRounds, 9999).out);
  long early_heap = 0;
  long late_heap = 0;
  int early_resources = 0;
  int late_resources = 0;
  BOOST_TEST_REQUIRE(!(figures >> early_heap >> early_resources >> late_heap >> late_resources).fail());
  BOOST_TEST(late_heap - early_heap < 16384);
  // These are the job's own modules.
  BOOST_TEST(late_resources - early_resources == kRounds - kRounds / 10);
}

}  // namespace detshim::test
