#include "interpose/steer/cudnn/engine_choice.h"

#include <boost/test/unit_test.hpp>

namespace detshim::cudnn {
namespace {

std::array<char, 32> handles;
std::vector<Descriptor> destroyed;

Candidate engine(std::uint64_t number, std::int64_t workspace_bytes, bool deterministic = true) {
  return {&handles.at(2 * number), &handles.at(2 * number + 1), number, workspace_bytes, deterministic};
}

Status destroy(Descriptor descriptor) {
  destroyed.push_back(descriptor);
  return kSuccess;
}

constexpr std::int64_t kMegabyte = 1 << 20;
std::int64_t free_bytes = 0;

struct Choice {
  EngineChoice choice{ConvGeometry{}, false, [] { return free_bytes; }};

  Choice() { free_bytes = 0; }

  void throw_away(const Candidate& candidate) {
    choice.add(candidate);
    BOOST_TEST(!choice.adopt_or_forget(candidate.plan, &destroy));
  }

  bool runs_as_the_choice(std::uint64_t number) {
    const auto verdict = choice.begin_run(number);
    return verdict.may_run && !verdict.passes_over_first && !verdict.first;
  }

  bool runs_and_is_reported(std::uint64_t number) {
    const auto verdict = choice.begin_run(number);
    return verdict.may_run && verdict.passes_over_first && !verdict.first;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(engine_choice, Choice)

BOOST_AUTO_TEST_CASE(a_tuner_can_run_only_the_first_plan) {
  for (const Candidate& each : {engine(1, 100), engine(2, 100), engine(3, 0, false), engine(1, 100)})
    choice.add(each);
  BOOST_TEST(choice.is_open_for(ConvGeometry{}));
  BOOST_TEST(runs_as_the_choice(1));
  BOOST_TEST((!choice.begin_run(2).may_run && !choice.begin_run(3).may_run));
  BOOST_TEST(!choice.is_open_for(ConvGeometry{}));
}

BOOST_AUTO_TEST_CASE(a_program_short_of_workspace_is_pointed_to_the_first_plan_which_is_kept_alive) {
  const Candidate first = engine(1, 100);
  {
    EngineChoice own(std::nullopt);
    for (const Candidate& each : {first, engine(2, 200), engine(3, 0)}) own.add(each);
    BOOST_TEST(own.begin_run(3).first.value().plan == first.plan);
    own.keep_first();
    BOOST_TEST(
        (own.adopt_or_forget(first.plan, &destroy) && !own.adopt_or_forget(engine(2, 0).plan, &destroy)));
    BOOST_TEST((own.begin_run(3).first && destroyed.empty()));
  }
  BOOST_TEST(destroyed == std::vector{first.plan});
}

BOOST_AUTO_TEST_CASE(an_atomic_plan_gives_way_to_a_deterministic_one_from_a_fallback_list) {
  choice.add(engine(1, 0, false));
  choice.add(engine(2, 100));
  BOOST_TEST(choice.begin_run(1).first.value().config_serial == 2);
}

BOOST_AUTO_TEST_CASE(a_plan_that_was_thrown_away_for_a_larger_one_was_not_too_large) {
  throw_away(engine(1, 100));
  choice.add(engine(2, 500));
  BOOST_TEST(runs_as_the_choice(2));
}

BOOST_AUTO_TEST_CASE(a_plan_that_was_thrown_away_with_memory_to_spare_was_not_too_large) {
  free_bytes = 1000 * kMegabyte;
  throw_away(engine(1, 100 * kMegabyte));
  choice.add(engine(2, 0));
  BOOST_TEST(runs_as_the_choice(2));
}

BOOST_AUTO_TEST_CASE(a_plan_that_may_have_been_too_large_is_not_run_but_is_reported) {
  free_bytes = 1000 * kMegabyte;
  throw_away(engine(1, 100 * kMegabyte));
  throw_away(engine(2, 600 * kMegabyte));
  // To run this one on scratch would not make up for the one before.
  choice.add(engine(3, 100));
  choice.add(engine(4, 0));
  BOOST_TEST(runs_and_is_reported(4));
}

BOOST_AUTO_TEST_CASE(the_plan_after_one_that_was_thrown_away_is_the_first) {
  for (const Candidate& each : {engine(1, 0), engine(2, 500), engine(3, 0)}) choice.add(each);
  BOOST_TEST(!choice.adopt_or_forget(engine(1, 0).plan, &destroy));
  BOOST_TEST(choice.begin_run(3).first.value().config_serial == 2);
}

BOOST_AUTO_TEST_CASE(a_choice_that_is_built_again_is_still_the_choice) {
  choice.add(engine(1, 100));
  choice.add(engine(2, 0));
  BOOST_TEST(runs_as_the_choice(1));
  throw_away(engine(1, 100));
  choice.add(engine(1, 100));
  BOOST_TEST((runs_as_the_choice(1) && !choice.begin_run(2).may_run));
}

BOOST_AUTO_TEST_CASE(a_plan_that_fails_makes_way_for_the_next) {
  choice.add(engine(1, 0));
  BOOST_TEST(runs_as_the_choice(1));
  choice.run_failed(1);
  choice.add(engine(2, 500));
  BOOST_TEST(runs_as_the_choice(2));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::cudnn
