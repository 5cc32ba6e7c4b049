
#include <algorithm>
#include <bit>
#include <cmath>

#include "base/declined.h"
#include "base/formatted.h"
#include "interpose/launch/comparison.h"
#include "interpose/snapshot/allocations.h"
#include "interpose/snapshot/gpu_memory.h"

namespace detshim {
namespace {

using Pages = std::vector<std::size_t>;

constexpr std::size_t kMostMeterBytes = 64 << 20;
constexpr std::size_t kMostStretches = 16;

// Pages that differ and lie under one meter, as each run left them.
struct Stretch {
  std::vector<std::size_t> first_readings;  // of each page
  std::vector<Meter::Reading> readings;
  std::string ours, theirs;
};

// Each stretch takes three more runs, so of many an even sample is compared.
std::vector<Pages> stretches_of(const MemoryState& memory, const MemoryState::Hashes& ours,
                                const MemoryState::Hashes& theirs, std::size_t bytes) {
  std::vector<Pages> all;
  for (std::size_t page = 0; page < ours.size(); ++page) {
    if (ours[page] == theirs[page]) continue;
    if (all.empty() || memory.address_of(page) + pages::kBytes > memory.address_of(all.back()[0]) + bytes)
      all.emplace_back();
    all.back().push_back(page);
  }
  std::vector<Pages> sample(std::min(all.size(), kMostStretches));
  for (std::size_t i = 0; i < sample.size(); ++i) sample[i] = all[i * all.size() / sample.size()];
  return sample;
}

// Calls visit(offset, type, load) for each value that differs. One that is no sum has no type.
template <class Visit>
void for_each_difference(const Stretch& stretch, const Survey& survey, const Visit& visit) {
  for (std::size_t at = 0, size = 0; at < stretch.ours.size(); at += size) {
    const Meter::Reading& reading =
        stretch.readings[stretch.first_readings[at / pages::kBytes] + at % pages::kBytes / survey.step];
    const auto type = reading.count > 0 && at % size_of(reading.type) == 0 ? reading.type : survey.reused;
    size = type ? size_of(*type) : survey.step;
    if (stretch.ours.compare(at, size, stretch.theirs, at, size) != 0)
      visit(at, type, Load{static_cast<double>(reading.count), reading.magnitude});
  }
}

std::optional<std::string> difference_in(const Stretch& stretch, const Survey& survey) {
  double slack = 0;
  if (const auto reused = survey.reused) {
    for_each_difference(stretch, survey, [&](std::size_t at, std::optional<DType> type, Load) {
      const double size = std::fabs(value_at(&stretch.ours[at], type.value(), 0));
      if (std::isfinite(size)) slack = std::max(slack, size * std::sqrt(epsilon_of(*reused)));
    });
  }
  std::size_t differing = 0;
  std::string first = "the first is not one of its sums";
  for_each_difference(stretch, survey, [&](std::size_t at, std::optional<DType> type, Load load) {
    if (type) {
      const double ours = value_at(&stretch.ours[at], *type, 0);
      const double theirs = value_at(&stretch.theirs[at], *type, 0);
      // What the element held before is no larger than its addends and its result together.
      load.magnitude = 2 * load.magnitude + (std::isfinite(ours) ? std::fabs(ours) : 0);
      if (agree_within_rounding(*type, ours, theirs, load, slack)) return;
      if (differing == 0)
        first = formatted("for the first the original gives {} and the rewritten kernel {}", theirs, ours);
    }
    ++differing;
  });
  if (differing == 0) return std::nullopt;
  return formatted("{} values differ beyond rounding; {}", differing, first);
}

}  // namespace

Comparison compare_memory(const Plan& plan, Queue& queue, const std::function<CUresult()>& original) {
  const Survey survey = plan.survey(queue);
  // Its own, so that a request for scratch that is turned down does not count against the plan.
  Queue own(queue.context(), queue.stream());
  const NotedVariables variables(survey.variables, own.context().id());
  MemoryState memory(own, own.stream());
  for (const std::uint64_t pointer : survey.written) {
    if (!memory.holds(pointer) || is_shared_with_host(pointer))
      throw Declined("they write to memory that is not this GPU's alone");
  }
  const std::size_t least_bytes = pages::kBytes / survey.step * sizeof(Meter::Reading);
  std::size_t bytes = kMostMeterBytes;
  while (bytes > least_bytes && !own.scratch(bytes)) bytes /= 2;
  const ScratchArena::Lease scratch = own.scratch(bytes);
  if (!scratch) throw Declined("there is too little scratch; raise DETSHIM_SCRATCH");
  Meter meter{reinterpret_cast<Meter::Reading*>(scratch.data()), 0,
              static_cast<unsigned>(bytes / sizeof(Meter::Reading) * survey.step), survey.step};

  MemoryState::Hashes now;
  const auto afresh = [&](const auto& run) {
    if (!now.empty()) memory.restore(now);
    run();
    return now = memory.hashes();
  };
  const auto run_original = [&] { check(original(), "launch the original kernel"); };
  const auto run_plan = [&] { plan.enqueue(queue); };
  const MemoryState::Hashes theirs = afresh(run_original);
  const MemoryState::Hashes ours = afresh(run_plan);
  for (const Pages& differing : stretches_of(memory, ours, theirs, meter.bytes)) {
    Stretch stretch;
    meter.begin = memory.address_of(differing[0]);
    for (const std::size_t page : differing)
      stretch.first_readings.push_back((memory.address_of(page) - meter.begin) / meter.step);
    stretch.readings.resize(stretch.first_readings.back() + pages::kBytes / meter.step);
    const std::size_t used = stretch.readings.size() * sizeof(Meter::Reading);
    own.zero(meter.readings, used);
    afresh([&] { survey.enqueue_metered(own, meter); });
    check(driver().MemcpyDtoHAsync(stretch.readings.data(), std::bit_cast<CUdeviceptr>(meter.readings), used,
                                   own.stream()),
          "copy from the GPU");
    afresh(run_original);
    stretch.theirs = memory.read(differing);
    afresh(run_plan);
    stretch.ours = memory.read(differing);
    auto difference = difference_in(stretch, survey);
    if (!difference) continue;
    if (survey.assigns) return {.doubt = "the original's assignments race"};
    if (survey.reused) return {.doubt = "they compute on with their sums, and the results differ widely"};
    afresh(run_original);
    return {std::move(difference)};
  }
  return {};
}

}  // namespace detshim
