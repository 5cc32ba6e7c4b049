#include "runtime/footprint.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/element.h"
#include "base/formatted.h"

namespace detshim {
namespace {

struct Limits {
  double epsilon, least, most;
};

Limits limits_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return {0x1p-10, 0x1p-24, 65504};
    case DType::bf16: return {0x1p-7, FLT_MIN, FLT_MAX};
    case DType::f32: return {FLT_EPSILON, FLT_MIN, FLT_MAX};
    default: return {DBL_EPSILON, DBL_MIN, DBL_MAX};
  }
}

bool assignments_agree(const Footprint& footprint, const Snapshot& snapshot, std::int64_t i) {
  const std::size_t size = size_of(footprint.dtype);
  return snapshot.loads.of_output[i].count > 1 ||
         snapshot.replacement.compare(i * size, size, snapshot.original, i * size, size) == 0;
}

bool sums_agree(const Footprint& footprint, const Snapshot& snapshot, std::int64_t i) {
  Load load = snapshot.loads.of_output[i];
  if (!footprint.overwrites) {
    const double before = std::fabs(value_at(snapshot.before.data(), footprint.dtype, i));
    load.magnitude += before;
    load.peak += before;
  }
  return agree_within_rounding(footprint.dtype, value_at(snapshot.replacement.data(), footprint.dtype, i),
                               value_at(snapshot.original.data(), footprint.dtype, i), load,
                               (load.count + 4) * footprint.term_error * snapshot.loads.largest_term);
}

}  // namespace

double value_at(const void* array, DType dtype, std::int64_t index) {
  return with_real(dtype, [&]<class T>(T) -> double { return widen(static_cast<const T*>(array)[index]); });
}

bool agree_within_rounding(DType dtype, double ours, double theirs, Load load, double slack) {
  if (ours == theirs || (std::isnan(ours) && std::isnan(theirs))) return true;
  const auto [epsilon, least, most] = limits_of(dtype);
  const double count = load.count + 4;
  // Each addition can lose a rounding of the running sum, and equal terms lose it all in one direction. In
  // another order that sum can be larger, and its roundings add up like a random walk.
  const double bound = count * (epsilon * std::max(std::fabs(ours), load.peak) + least) +
                       epsilon * std::sqrt(count) * load.magnitude + slack;
  const bool may_overflow = load.magnitude > most || (std::isfinite(ours) && std::fabs(ours) + bound > most);
  return std::isfinite(ours - theirs) ? std::fabs(ours - theirs) <= bound : may_overflow;
}

double epsilon_of(DType dtype) { return limits_of(dtype).epsilon; }

void Loads::add(std::int64_t output, double term) {
  if (grows && output >= std::ssize(of_output)) of_output.resize(output + 1);
  Load& load = of_output.at(output);
  load.count += 1;
  load.magnitude += std::fabs(term);
  load.sum += term;
  load.peak = std::max(load.peak, std::fabs(load.sum));
  if (std::isfinite(term)) largest_term = std::max(largest_term, std::fabs(term));
}

Loads Footprint::loads(const Fetch& fetch) const {
  Loads all{std::vector<Load>(is_open_ended ? 0 : outputs), 0, is_open_ended};
  if (outputs > 0) list_terms(fetch, all);
  return all;
}

void StoredTerms::operator()(const Fetch& fetch, Loads& loads) const {
  const void* host_ids = fetch(ids, rows * size_of(index));
  const void* host_terms = fetch(terms, rows * width * inner * size_of(dtype));
  for (std::int64_t row = 0; row < rows; ++row) {
    loads.add_row(ids ? index_at(host_ids, index, row) : 0, width, inner, [&](std::int64_t i) {
      return terms ? value_at(host_terms, dtype, row * width * inner + i) : 0;
    });
  }
}

std::optional<std::string> difference_beyond_rounding(const Footprint& footprint, const Snapshot& snapshot) {
  const std::int64_t outputs = std::ssize(snapshot.loads.of_output);
  std::int64_t differing = 0;
  std::int64_t first = 0;
  for (std::int64_t i = 0; i < outputs; ++i) {
    if (!(footprint.assigns ? assignments_agree : sums_agree)(footprint, snapshot, i) && differing++ == 0)
      first = i;
  }
  if (differing == 0) return std::nullopt;
  if (footprint.assigns)
    return formatted("{} of {} values differ, the first at {}", differing, outputs, first);
  return formatted(
      "{} of {} values differ beyond rounding; at {} the original gives {} and the replacement {}", differing,
      outputs, first, value_at(snapshot.original.data(), footprint.dtype, first),
      value_at(snapshot.replacement.data(), footprint.dtype, first));
}

}  // namespace detshim
