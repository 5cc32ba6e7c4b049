#include "interpose/launch/failures.h"

#include "base/formatted.h"
#include "base/lasting.h"
#include "base/names.h"
#include "interpose/report/log.h"
#include "interpose/report/summary.h"

namespace detshim {
namespace {

struct Numbered {
  std::mutex mutex;
  std::vector<std::pair<std::string, const rewriter::RewrittenKernel*>> kernels;  // with their families
};

Numbered& numbered() { return immortal<Numbered>(); }

}  // namespace

unsigned number_for_failures(const std::string& symbol, const rewriter::RewrittenKernel& rewritten) {
  const std::scoped_lock lock(numbered().mutex);
  numbered().kernels.emplace_back(family_of(symbol), &rewritten);
  return static_cast<unsigned>(numbered().kernels.size());
}

void report_failure(unsigned kernel, rewriter::Failure failure) {
  using enum rewriter::Failure;
  constexpr std::array<const char*, rewriter::kFailures> kReasons{
      "its sums did not fit in scratch, so some went through atomics; nothing was lost. Raise "
      "DETSHIM_SCRATCH",
      "it added doubles beyond 2^980, whose sum may overflow in one order and not in another",
      "it made more than 2^31 assignments, too many to put in order",
      "it added to memory that another of its arguments may be a view of, so those adds went through atomics",
      "it read or overwrote sums that other threads may still have been adding to",
      "an atomic or an asynchronous copy in it came to a sum that had been deferred, so its result is wrong"};
  std::unique_lock lock(numbered().mutex);
  const auto [family, rewritten] = numbered().kernels.at(kernel - 1);
  lock.unlock();
  // Looking for sums is slow, and the run is lost anyway.
  if (failure == race) rewritten->give_up();
  std::string reason = kReasons.at(static_cast<std::size_t>(failure));
  if (const std::size_t bytes = rewritten->scratch_wanted(); failure == table_full && bytes > 0)
    reason += formatted(" to {}M", ceil_div(static_cast<std::int64_t>(bytes), 1 << 20));
  tally(Outcome::not_fixed, family, reason).add();
  if (failure == missed_sum) {
    stop(
        formatted("the rewritten variant of {} gave a wrong result, because it adds to memory that it also "
                  "reaches with "
                  "another atomic or an asynchronous copy. DETSHIM_DISABLE=rewrite runs it as it is",
                  family));
  }
}

void HostCall::run(void* call) noexcept {
  best_effort(report_failures);
  const auto [function, data] = *static_cast<const HostCall*>(call);
  function(data);
}

}  // namespace detshim
