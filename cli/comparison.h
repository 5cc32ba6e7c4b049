// Compares two runs' traces. Threads launch independent work in any order, so events are matched by what they
// are and how often they happen, not by their place.
#pragma once

#include <array>
#include <optional>

#include "cli/traced_run.h"

namespace detshim::cli {

// An event that one run has and the other lacks.
struct Mismatch {
  Event event;
  std::uint64_t launches_before;
};

// The first in each of the two runs.
struct Mismatches : std::array<std::optional<Mismatch>, 2> {
  [[nodiscard]] std::optional<Mismatch> earliest() const;
};

// What the traces tell about uploads that differ.
enum class UploadChange : std::uint8_t {
  order,           // the whole runs sent the same 32-bit words
  initial_values,  // it came before its rank's first launch, and nothing of its size came after that
  batches,         // uploads of its size recur between launches
  unknown,
};

struct Comparison {
  Mismatches results;  // none: the runs are identical, and the rest is left empty
  // These came before the results differed.
  Mismatches uploads;
  Mismatches seeds;
  Mismatches kernels;
  std::optional<Mismatch> upload_order;  // the same data in another order, which threads can also cause
  UploadChange upload_change = UploadChange::unknown;
};

Comparison compare(const Trace& first, const Trace& second);

}  // namespace detshim::cli
