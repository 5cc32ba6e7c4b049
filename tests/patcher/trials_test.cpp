// The patcher's self-test, in the emulator: a sound patch passes it, and a kernel without one does not.
#include <list>

#include "cli/patch_trials.h"
#include "gpu_code/image.h"
#include "tests/patcher/emulated_gpu.h"
#include "tests/support/process.h"

namespace detshim::test {
namespace {

bool gives_the_sums(const Subject& subject, const cli::Trial& trial, Form form, bool reads_past_sums) {
  const cli::Workload work(trial, 3, 300 + 40 * trial.width);
  EmulatedGpu gpu;
  const auto base = gpu.allocate(work.before.size());
  std::ranges::copy(work.before, gpu.memory.at(base, work.before.size()));
  gpu.launch(subject, form, work.arguments(base, reads_past_sums), 0);
  BOOST_TEST(gpu.failures().empty());
  return gpu.contents() == work.after;
}

}  // namespace

BOOST_AUTO_TEST_CASE(only_patched_kernels_pass_the_self_test_and_one_of_them_spills) {
  const std::string cubin = cubin_of(read_file(DETSHIM_PATCH_TRIALS), tested_generation().architecture);
  BOOST_REQUIRE(Cubin(cubin).architecture() == tested_generation().architecture);
  std::list<Subject> subjects;
  std::vector<Subject*> all;
  all.reserve(cli::kTrials.size());
  for (const cli::Trial& trial : cli::kTrials) all.push_back(&subjects.emplace_back(cubin, trial.kernel));
  Subject::list(all);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const cli::Trial& trial = cli::kTrials[i];
    BOOST_TEST_INFO_SCOPE(trial.kernel);
    BOOST_TEST(!gives_the_sums(*all[i], trial, Form::original, false));
    BOOST_TEST(gives_the_sums(*all[i], trial, Form::untested, false));
    BOOST_TEST(gives_the_sums(*all[i], trial, Form::tested, true));
    for (const Form form : {Form::tested, Form::untested}) {
      const auto spills = std::ranges::count(all[i]->listings[static_cast<int>(form)], "STL", &Listed::name);
      BOOST_TEST((spills > 0) == has(trial.kernel, "spilling"));
    }
  }
}

}  // namespace detshim::test
