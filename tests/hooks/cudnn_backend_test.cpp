// The bookkeeping of the hooks on cuDNN's backend interface. tests/gpu has the tests on cuDNN itself.
#define BOOST_TEST_MODULE cudnn_backend
#include <algorithm>
#include <array>
#include <boost/test/unit_test.hpp>
#include <vector>

#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/report/summary.h"
#include "interpose/steer/cudnn/abi.h"
#include "tests/hooks/fake_cudnn_backend.h"

#define HOOKED(function) \
  reinterpret_cast<decltype(&(function))>(wrap(id_of(#function), reinterpret_cast<void*>(&(function))))

namespace detshim::cudnn {
namespace {

// Makes the calls that a framework would, and checks that no descriptor outlives them.
class Program {
 public:
  Program() { backend = {}; }
  ~Program() {
    while (!own_.empty()) destroy(own_.back());
    BOOST_TEST(backend.live_descriptors == 0);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  Descriptor create() {
    cudnnBackendCreateDescriptor(kEngineConfig, &own_.emplace_back());
    return own_.back();
  }

  std::vector<Descriptor> create(std::size_t count) {
    std::vector<Descriptor> made(count);
    std::ranges::generate(made, [this] { return create(); });
    return made;
  }

  void destroy(Descriptor descriptor) {
    std::erase(own_, descriptor);
    BOOST_TEST(HOOKED(cudnnBackendDestroyDescriptor)(descriptor) == kSuccess);
  }

  static Descriptor link(Descriptor parent, int name, Descriptor child) {
    BOOST_TEST(HOOKED(cudnnBackendSetAttribute)(parent, static_cast<Attribute>(name), kTypeDescriptor, 1,
                                                static_cast<const void*>(&child)) == kSuccess);
    return parent;
  }

  Descriptor heuristics(bool is_convolution = true) {
    Descriptor operation = create();
    for (int part = 2; is_convolution && part < 6; ++part) link(operation, kForwardAlpha + part, create());
    return link(create(), kHeuristicsGraph, link(create(), kGraphOperations, operation));
  }

  // Returns how many it filled, or -1 for an error.
  static std::int64_t list(Descriptor heuristics, std::vector<Descriptor> configs) {
    std::int64_t count = 0;
    const Status status =
        HOOKED(cudnnBackendGetAttribute)(heuristics, kHeuristicsResults, kTypeDescriptor, std::ssize(configs),
                                         &count, static_cast<void*>(configs.data()));
    return status == kSuccess ? count : -1;
  }

  std::vector<Descriptor> all_configs(bool is_convolution = true) {
    const auto configs = create(kFakeEngines.size());
    BOOST_TEST(list(heuristics(is_convolution), configs) == std::ssize(configs));
    return configs;
  }

  // Null if it is refused.
  Descriptor plan(Descriptor config) {
    Descriptor made = link(create(), kPlanConfig, config);
    return HOOKED(cudnnBackendFinalize)(made) == kSuccess ? made : nullptr;
  }

  // The engine that ran, or -1.
  int run(Descriptor plan) {
    BOOST_TEST_REQUIRE(plan);
    backend.last_run = -1;
    const Status status = HOOKED(cudnnBackendExecute)(nullptr, plan, nullptr);
    BOOST_TEST((status == kSuccess) == (backend.last_run >= 0));
    return backend.last_run;
  }

  FakeBackend& backend = *fake_backend();

 private:
  std::vector<Descriptor> own_;
};

std::uint64_t steered_runs() {
  return tally(Outcome::steered, kConvolutionSteering, "first deterministic engine").count();
}

std::uint64_t short_of_memory() {
  return tally(Outcome::not_fixed, kConvolutionSteering,
               "the program had too little workspace for the first deterministic engine, so results can "
               "depend on "
               "free memory; free some, or raise DETSHIM_SCRATCH")
      .count();
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(backend_hooks, Program)

BOOST_AUTO_TEST_CASE(a_list_of_any_length_starts_with_a_deterministic_engine_and_is_fetched_once) {
  for (const std::int64_t room : {1, 2, 4, 6}) {
    backend.listings = 0;
    const auto configs = create(room);
    BOOST_TEST(list(heuristics(), configs) == std::min(room, std::ssize(kFakeEngines)));
    BOOST_TEST(backend.listings == 1);
    BOOST_TEST(run(plan(configs[0])) == 1);
  }
  BOOST_TEST(list(heuristics(), {}) == std::ssize(kFakeEngines));
}

BOOST_AUTO_TEST_CASE(other_graphs_keep_cudnns_order) { BOOST_TEST(run(plan(all_configs(false)[0])) == 0); }

BOOST_AUTO_TEST_CASE(attention_with_one_query_passes_over_the_kernel_that_adds_with_atomics) {
  const auto first_for = [this](Attribute role, std::size_t count, std::int64_t queries) {
    const std::array<std::int64_t, 4> sizes{2, 8, queries, 64};
    Descriptor tensor = create();
    Descriptor graph = create();
    HOOKED(cudnnBackendSetAttribute)(tensor, kTensorDimensions, kTypeInt64, 4, sizes.data());
    const auto operations = create(count);
    for (Descriptor operation : operations) link(operation, role, tensor);
    HOOKED(cudnnBackendSetAttribute)(graph, kGraphOperations, kTypeDescriptor, std::ssize(operations),
                                     static_cast<const void*>(operations.data()));
    const auto configs = create(kFakeEngines.size());
    BOOST_TEST(list(link(create(), kHeuristicsGraph, graph), configs) == std::ssize(configs));
    return run(plan(configs[0]));
  };
  BOOST_TEST(first_for(kAttentionQueries, 1, 1) == 2);
  BOOST_TEST(first_for(kMatmulA, 2, 1) == 2);
  BOOST_TEST(first_for(kAttentionQueries, 1, 2) == 0);
  BOOST_TEST(first_for(kMatmulA, 2, 2) == 0);
  BOOST_TEST(first_for(kMatmulA, 1, 1) == 0);
  backend.version = 92800;
  BOOST_TEST(first_for(kAttentionQueries, 1, 1) == 1);
}

BOOST_AUTO_TEST_CASE(a_list_with_a_hole_gets_cudnns_error) {
  BOOST_TEST(list(heuristics(), {create(), nullptr}) == -1);
}

BOOST_AUTO_TEST_CASE(descriptors_can_take_a_second_list) {
  const auto configs = all_configs();
  BOOST_TEST(run(plan(configs[0])) == 1);
  BOOST_TEST(list(heuristics(), configs) == std::ssize(configs));
  BOOST_TEST(run(plan(configs[1])) == 2);
}

BOOST_AUTO_TEST_CASE(a_tuner_gets_one_plan_to_time) {
  const auto configs = all_configs();
  Descriptor first = plan(configs[0]);
  const std::array others{plan(configs[1]), plan(configs[2]), plan(configs[3])};
  for (Descriptor config : configs) destroy(config);
  const std::uint64_t before = steered_runs();
  for (int i = 0; i < 3; ++i) {
    BOOST_TEST(run(first) == 1);
    for (Descriptor other : others) BOOST_TEST(run(other) == -1);
  }
  BOOST_TEST(steered_runs() - before == 3);
}

BOOST_AUTO_TEST_CASE(errata_that_drop_the_first_plan_leave_the_second_with_or_without_a_tuner) {
  for (const bool builds_all_first : {false, true}) {
    const auto configs = all_configs();
    Descriptor faulty = plan(configs[0]);
    if (!builds_all_first) destroy(faulty);
    Descriptor second = plan(configs[1]);
    Descriptor third = plan(configs[2]);
    if (builds_all_first) destroy(faulty);
    const std::uint64_t before = short_of_memory();
    BOOST_TEST(run(second) == 2);
    BOOST_TEST(run(third) == -1);
    BOOST_TEST(short_of_memory() == before);
  }
}

BOOST_AUTO_TEST_CASE(errata_that_drop_a_plan_without_workspace_leave_the_others) {
  const auto configs = all_configs();
  Descriptor faulty = plan(configs[2]);
  Descriptor other = plan(configs[0]);
  destroy(faulty);
  BOOST_TEST(run(other) == 1);
}

// No driver is loaded here, so neither the free memory nor the GPU can be told.
BOOST_AUTO_TEST_CASE(a_plan_that_is_dropped_for_a_smaller_one_is_reported_unless_memory_was_ample) {
  const auto configs = all_configs();
  destroy(plan(configs[0]));
  const std::uint64_t before = short_of_memory();
  BOOST_TEST(run(plan(configs[2])) == 3);
  BOOST_TEST(short_of_memory() - before == 1);
}

BOOST_AUTO_TEST_CASE(an_engine_with_a_false_mark_is_not_chosen_and_not_vouched_for) {
  backend.version = 92301;
  BOOST_TEST(run(plan(all_configs()[0])) == 2);
  const Tally& reported =
      tally(Outcome::not_fixed, kConvolutionSteering,
            "an atomic algorithm ran on a form of convolution that detshim has no kernel for");
  const std::uint64_t before = reported.count();
  BOOST_TEST(run(plan(all_configs()[3])) == 1);
  BOOST_TEST(reported.count() - before == 1);
  backend.version = 92400;
  BOOST_TEST(run(plan(all_configs()[0])) == 1);
}

BOOST_AUTO_TEST_CASE(a_plan_that_fails_after_it_has_run_gives_way_for_good) {
  const auto configs = all_configs();
  Descriptor first = plan(configs[0]);
  Descriptor thrifty = plan(configs[2]);
  BOOST_TEST(run(first) == 1);
  backend.failing = 1;
  BOOST_TEST(run(first) == -1);
  backend.failing = -1;
  BOOST_TEST(run(thrifty) == 3);
  BOOST_TEST(run(first) == -1);
}

BOOST_AUTO_TEST_CASE(a_plan_is_not_trusted_for_having_a_trusted_ones_address) {
  const auto others = all_configs(false);
  Descriptor trusted = plan(all_configs()[0]);
  BOOST_TEST(run(trusted) == 1);
  destroy(trusted);
  Descriptor atomic = plan(others[0]);
  BOOST_TEST_REQUIRE(atomic == trusted);
  const Tally& reported = tally(Outcome::not_fixed, "cudnn.graph",
                                "cuDNN marks the engine as nondeterministic, and it is not a convolution's");
  const std::uint64_t before = reported.count();
  BOOST_TEST(run(atomic) == 0);
  BOOST_TEST(reported.count() - before == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::cudnn
