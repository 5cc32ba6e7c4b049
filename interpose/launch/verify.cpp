#include "interpose/launch/verify.h"

#include "base/formatted.h"
#include "interpose/launch/comparison.h"
#include "interpose/launch/gate.h"
#include "interpose/report/log.h"

namespace detshim {
namespace {

constexpr int kTrials = 3;

// Throws Declined with why it cannot.
Comparison compare(const Plan& plan, Queue& queue, const std::function<CUresult()>& original) {
  if (plan.footprints.empty() && !plan.survey) throw Declined("they keep their own kernel");
  if (queue.makes_graph()) throw Declined("a graph captured them");
  require_gpu_alone();
  const RelaxedCapture relaxed;
  return (plan.survey ? compare_memory : compare_outputs)(plan, queue, original);
}

void count_unverified(const Kernel& kernel, const std::string& why) {
  const Entry& entry = kernel.counter->entry();
  if (settings().verify) tally(entry.outcome, entry.subject, "of these, not verified because " + why).add();
}

}  // namespace

bool needs_verifying(const Kernel& kernel) {
  return kernel.redirects && (settings().verify || (kernel.trial && kernel.trial->passed < kTrials));
}

void go_unverified(const Kernel& kernel, const std::string& why, const std::function<void()>& run) {
  if (kernel.trial && kernel.trial->passed == 0) {
    throw Declined(
        formatted("its signature does not list this release, and its launches cannot be compared with the "
                  "original's because {}; "
                  "'detshim db draft {}' helps to update it",
                  why, kernel.library));
  }
  run();
  count_unverified(kernel, why);
}

bool run_both(const Kernel& kernel, const Plan& plan, Queue& queue,
              const std::function<CUresult()>& original) {
  Comparison comparison;
  try {
    comparison = compare(plan, queue, original);
  } catch (const Declined& why) {
    go_unverified(kernel, why.what(), [&] { plan.enqueue(queue); });
    return true;
  }
  if (!comparison.doubt.empty()) {
    count_unverified(kernel, comparison.doubt);
    return true;
  }
  const std::string& subject = kernel.counter->entry().subject;
  if (comparison.difference) {
    log(LogLevel::summary, formatted("{}: {}", subject, *comparison.difference));
    if (kernel.trial) kernel.trial->has_failed = true;
    return false;
  }
  if (kernel.trial && comparison.has_changed) ++kernel.trial->passed;
  tally(Outcome::verified, subject).add();
  return true;
}

}  // namespace detshim
