// Runs generated programs with and without detshim. TEST_LIBRARY names another libdetshim.so to try.

#include <atomic>
#include <boost/test/unit_test.hpp>
#include <thread>

#include "base/formatted.h"
#include "formats/settings.h"
#include "tests/generated/generator.h"
#include "tests/support/atomic_kernels.h"

namespace detshim::test {
namespace {

struct Result {
  std::string hash;  // empty if the job ended there
  bool has_stopped = false;
  std::string warning;
};

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value ? value : otherwise;
}

// A job that ends early is started again at the next seed.
void run_seeds(const std::string& settings, unsigned first, unsigned end, std::vector<Result>& results) {
  while (first < end) {
    const Output output =
        run(formatted("{} {} {} {}", settings, quoted(DETSHIM_GENERATED_PROBE), first, end));
    const unsigned start = first;
    for (const std::string& line : split(output.out, "\n"))
      results[first++].hash = line.substr(line.find(' ') + 1);
    if (first < end)
      results[first++] = {"", output.status == 86 && has(output.err, "the job stops here"), output.err};
    for (const std::string& line : split(output.err, "\n")) {
      for (unsigned seed = start; seed < first; ++seed) {
        if (has(line, "warning") && has(line, Generated(seed).name())) results[seed].warning += line;
      }
    }
  }
}

std::vector<Result> run_all(const std::string& settings, unsigned count) {
  constexpr unsigned kInJob = 32;
  std::vector<Result> results(count);
  std::atomic<unsigned> next{0};
  std::vector<std::jthread> threads(std::min(std::thread::hardware_concurrency(), 16U));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (unsigned first = 0; (first = next.fetch_add(kInJob)) < count;)
        run_seeds(settings, first, std::min(first + kInJob, count), results);
    });
  }
  threads.clear();
  return results;
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_generated_program_gives_the_originals_bits_or_is_stopped) {
  if (!has_sm_90()) std::_Exit(77);
  const unsigned count = std::stoul(setting("TEST_KERNELS", "2048"));
  const auto originals = run_all("", count);
  const auto ours =
      run_all("DETSHIM_CACHE=off LD_PRELOAD=" + quoted(setting("TEST_LIBRARY", DETSHIM_LIBRARY)), count);
  std::map<std::string, unsigned> shares;
  for (unsigned seed = 0; seed < count; ++seed) {
    const Generated kernel(seed);
    const Result& result = ours[seed];
    BOOST_TEST_INFO_SCOPE("seed " << seed << ", observer " << static_cast<int>(kernel.observer) << ", routes "
                                  << static_cast<int>(kernel.add_route) << " and "
                                  << static_cast<int>(kernel.route) << ", launching "
                                  << static_cast<int>(kernel.launching) << ": " << result.warning);
    BOOST_TEST(!originals[seed].hash.empty(), originals[seed].warning);
    const bool is_right = result.has_stopped ? kernel.may_stop() : result.hash == originals[seed].hash;
    const bool is_fixed = result.warning.empty();
    BOOST_TEST(is_right);
    if (kernel.duty() == Generated::Duty::rewrite) BOOST_TEST(is_fixed);
    if (kernel.observer == Generated::Observer::early_load) BOOST_TEST(!is_fixed);
    ++shares[!is_right            ? "WRONG"
             : result.has_stopped ? "stopped"
             : is_fixed           ? "fixed"
                                  : "named as not fixed"];
  }
  for (const auto& [outcome, kernels] : shares)
    BOOST_TEST_MESSAGE(outcome << ": " << kernels << " of " << count);
}

BOOST_AUTO_TEST_CASE(patching_changes_no_generated_programs_bits) {
  if (!has_sm_90()) std::_Exit(77);
  const unsigned count = std::stoul(setting("TEST_KERNELS", "2048")) / 2;
  const auto originals = run_all("WITHOUT_PTX=1", count);
  const auto ours = run_all("WITHOUT_PTX=1 " + preloaded(), count);
  for (unsigned seed = 0; seed < count; ++seed) {
    const Generated kernel(seed);
    const Result& result = ours[seed];
    BOOST_TEST_INFO_SCOPE("seed " << seed << ": " << result.warning);
    BOOST_TEST((result.has_stopped ? kernel.may_stop_if_patched()
                                   : !result.hash.empty() && result.hash == originals[seed].hash));
    if (kernel.must_be_patched()) BOOST_TEST(result.warning.empty());
    if (kernel.observer == Generated::Observer::early_load) BOOST_TEST(!result.warning.empty());
  }
}

// Verification runs a kernel several times, and must put back all that it wrote.
BOOST_AUTO_TEST_CASE(verification_changes_no_generated_programs_bits) {
  if (!has_sm_90()) std::_Exit(77);
  const unsigned count = std::stoul(setting("TEST_KERNELS", "2048")) / 4;
  const auto originals = run_all("", count);
  const auto ours =
      run_all("DETSHIM_VERIFY=1 DETSHIM_CACHE=off LD_PRELOAD=" + quoted(DETSHIM_LIBRARY), count);
  for (unsigned seed = 0; seed < count; ++seed) {
    const Result& result = ours[seed];
    BOOST_TEST_INFO_SCOPE("seed " << seed << ": " << result.warning);
    BOOST_TEST((result.has_stopped ? Generated(seed).may_stop() : result.hash == originals[seed].hash));
    if (Generated(seed).duty() == Generated::Duty::rewrite) BOOST_TEST(result.warning.empty());
  }
}

}  // namespace detshim::test
