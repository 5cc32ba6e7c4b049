// The rewriter's analysis against what the generator knows of its kernels. It needs no GPU.
#define BOOST_TEST_MODULE generated
#include <boost/test/unit_test.hpp>

#include "base/declined.h"
#include "rewrite/analysis/load_runs.h"
#include "rewrite/analysis/planner.h"
#include "rewrite/launch/windows.h"
#include "rewrite/ptx/emit.h"
#include "tests/generated/generator.h"
#include "tests/support/ptxas.h"

namespace detshim::test {
namespace {

using Duty = Generated::Duty;
using rewriter::Word;

// Each array has a megabyte or more to itself, in the order of the kernel's parameters.
class Layout {
 public:
  explicit Layout(const Generated& kernel) : kernel_(kernel) {
    for (std::size_t i = 0; i < values_.size(); ++i) parameters_[i] = &(values_[i] = kStart + i * kSpacing);
    const Word array = kernel.is_in_variable() ? variable_.begin : kStart;
    values_[0] = array + Word{Generated::kMargin} * size_of(kernel.type);
    values_[1] = values_[0] + std::int64_t{kernel.view_shift()} * size_of(kernel.type);
  }

  [[nodiscard]] Word address_of(int slot) const {
    return values_[0] + Word{1} * slot * kernel_.fields * size_of(kernel_.type);
  }

  // Throws Declined.
  [[nodiscard]] rewriter::Windows::Ranges ranges_for(const ptx::Deferral& plan) const {
    const auto allocation_at = [this](Word address) -> rewriter::Span {
      if (variable_.contains(address)) return variable_;
      if (kernel_.is_in_one_allocation) return {kStart, kStart + values_.size() * kSpacing};
      return {address / kSpacing * kSpacing, address / kSpacing * kSpacing + kSpacing};
    };
    return rewriter::Windows(plan).ranges_in({parameters_, {&variable_, 1}, allocation_at});
  }

 private:
  static constexpr Word kStart = Word{1} << 40;
  static constexpr Word kSpacing = Word{1} << 30;

  const Generated& kernel_;
  rewriter::Span variable_{2 * kStart, 2 * kStart + Word{1} * kernel_.elements() * size_of(kernel_.type)};
  std::array<Word, 9> values_{};
  std::array<const void*, 9> parameters_{};
};

// No observer may come to a sum that was deferred, and not look for it.
void check_plan(const Generated& kernel, const ptx::Deferral& plan) {
  const Layout layout(kernel);
  const auto ranges = layout.ranges_for(plan);
  const auto is_inside = [&](const ptx::Change& change, Word address) {
    return !change.window || !ranges.need_tests || ranges.each[*change.window].contains(address);
  };
  for (const int slot : {0, kernel.slots() / 2, kernel.slots() - 1}) {
    const Word address = layout.address_of(slot);
    const bool is_deferred = std::ranges::any_of(plan.changes, [&](const auto& entry) {
      return entry.second.is_update() && entry.second.global && is_inside(entry.second, address);
    });
    if (kernel.duty() == Duty::rewrite) BOOST_TEST(is_deferred);
    for (int index = 0; index < std::ssize(plan.code.lines); ++index) {
      if (plan.code.lines[index].text.find(Generated::kObserverMark) == ptx::Text::npos) continue;
      BOOST_REQUIRE(plan.changes.contains(index));
      const ptx::Change& change = plan.changes.at(index);
      const bool is_in_shared = kernel.observer == Generated::Observer::shared_atomic;
      BOOST_TEST((is_in_shared ? change.shared.has_value()
                               : change.global || !is_deferred || !is_inside(change, address)));
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(each_kernel_is_rewritten_watched_or_declined_as_it_must_be) {
  const char* wanted = std::getenv("TEST_KERNELS");
  const unsigned count = wanted ? std::stoul(wanted) : 400;
  std::array<unsigned, 3> taken{};
  int observed_in_runs = 0;
  for (unsigned seed = 0; seed < count; ++seed) {
    const Generated kernel(seed);
    const std::string source = kernel.source();
    BOOST_TEST_INFO_SCOPE(source.substr(source.find("extern \"C\"")));
    const std::string text = kernel.ptx();
    const ptx::Module module(text);
    try {
      const ptx::Deferral plan = ptx::plan_deferral(module, kernel.name(), ptx::Scope::unknown);
      BOOST_TEST((kernel.duty() != Duty::decline));
      check_plan(kernel, plan);
      BOOST_TEST(!rewriter::emit(module, plan).tested.plain.empty());
      if (wanted || seed % 4 == 0) check_variants_compile(module, plan, "-O0");
      for (const ptx::LoadRun& run : ptx::load_runs_in(plan))
        observed_in_runs += run.text.find(Generated::kObserverMark) != ptx::Text::npos;
      ++taken[static_cast<std::size_t>(kernel.duty())];
    } catch (const Declined& declined) {
      BOOST_TEST((kernel.duty() != Duty::rewrite), declined.what());
    }
  }
  BOOST_TEST_MESSAGE("rewritten: " << taken[0] << " with no observer and " << taken[1] << " with one, of "
                                   << count);
  BOOST_TEST((taken[0] > count / 3 && taken[1] > count / 10));
  BOOST_TEST(observed_in_runs > 0);
  BOOST_TEST_MESSAGE(observed_in_runs << " observers are in a run of loads");
}

}  // namespace detshim::test
