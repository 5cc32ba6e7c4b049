#include "interpose/cudnn/engine_choice.h"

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

struct Choice {
  EngineChoice choice{ConvGeometry{}};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(engine_choice, Choice)

BOOST_AUTO_TEST_CASE(a_tuner_can_run_only_the_first_plan) {
  BOOST_TEST(choice.admit(engine(1, 100)));
  BOOST_TEST(!choice.admit(engine(2, 100)));
  BOOST_TEST(choice.admit(engine(3, 0, false)));
  BOOST_TEST(choice.admit(engine(1, 100)));
  BOOST_TEST(choice.is_open_for(ConvGeometry{}));
  const auto verdict = choice.begin_run(1);
  BOOST_TEST((verdict.may_run && !verdict.passes_over_first && !verdict.first));
  BOOST_TEST(!choice.begin_run(3).may_run);
  BOOST_TEST(!choice.is_open_for(ConvGeometry{}));
}

BOOST_AUTO_TEST_CASE(a_program_short_of_workspace_is_pointed_to_the_first_plan_which_is_kept_alive) {
  const Candidate first = engine(1, 100);
  {
    EngineChoice own(std::nullopt);
    BOOST_TEST((own.admit(first) && own.admit(engine(2, 0))));
    BOOST_TEST(own.begin_run(2).first.value().plan == first.plan);
    own.keep_first();
    BOOST_TEST(
        (own.adopt_or_forget(first.plan, &destroy) && !own.adopt_or_forget(engine(2, 0).plan, &destroy)));
    BOOST_TEST((own.begin_run(2).first && destroyed.empty()));
  }
  BOOST_TEST(destroyed == std::vector{first.plan});
}

BOOST_AUTO_TEST_CASE(a_plan_that_was_thrown_away_is_not_run_but_is_reported) {
  BOOST_TEST(choice.admit(engine(1, 100)));
  BOOST_TEST(!choice.adopt_or_forget(engine(1, 100).plan, &destroy));
  BOOST_TEST(choice.admit(engine(2, 500)));
  const auto verdict = choice.begin_run(2);
  BOOST_TEST((verdict.may_run && verdict.passes_over_first && !verdict.first));
}

BOOST_AUTO_TEST_CASE(a_plan_that_fails_makes_way_for_the_next) {
  BOOST_TEST((choice.admit(engine(1, 0)) && choice.begin_run(1).may_run));
  choice.run_failed(1);
  BOOST_TEST(choice.admit(engine(2, 500)));
  const auto verdict = choice.begin_run(2);
  BOOST_TEST((verdict.may_run && !verdict.passes_over_first));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::cudnn
