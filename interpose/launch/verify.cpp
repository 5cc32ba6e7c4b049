#include "interpose/launch/verify.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <list>

#include "interpose/launch/gate.h"
#include "interpose/report/log.h"
#include "runtime/driver.h"

namespace detshim {
namespace {

constexpr int kTrials = 3;

// Empty if it can be, and the GPU is then this thread's alone.
std::string why_not_verified(std::span<const Footprint> footprints, CUstream stream) {
  if (footprints.empty()) return "they keep their own kernel";
  if (is_capturing(stream)) return "a graph captured them";
  try {
    require_gpu_alone();
  } catch (const Declined& declined) {
    return declined.what();
  }
  return "";
}

}  // namespace

bool needs_verifying(const Kernel& kernel) {
  return kernel.redirects && !kernel.rewritten &&
         (settings().verify || (kernel.trial && kernel.trial->passed < kTrials));
}

// The copies are kept on the host, because the framework may hold all the GPU's memory.
bool run_both(const Kernel& kernel, std::span<const Footprint> footprints, CUstream stream,
              const std::function<void()>& replacement, const std::function<CUresult()>& original) {
  const Driver& cu = driver();
  const Signature& signature = *kernel.match.signature;
  const std::string& id = signature.id;
  if (const std::string why = why_not_verified(footprints, stream); !why.empty()) {
    if (kernel.trial && kernel.trial->passed == 0) {
      throw Declined(
          fmt::format("its signature is known to fit only {}, and its launches cannot be compared with the "
                      "original's because {}",
                      fmt::join(signature.verified, " and "), why));
    }
    replacement();
    if (settings().verify) tally(Outcome::redirected, id, "of these, not verified because " + why).add();
    return true;
  }

  const RelaxedCapture relaxed;
  const auto copy = [&](const void* memory, std::int64_t size) {
    std::string bytes(size, '\0');
    if (!bytes.empty())
      check(cu.MemcpyDtoHAsync(bytes.data(), std::bit_cast<CUdeviceptr>(memory), bytes.size(), stream),
            "copy from the GPU");
    check(cu.StreamSynchronize(stream), "wait for a stream");
    return bytes;
  };
  std::vector<Snapshot> snapshots(footprints.size());
  const auto save = [&](std::string Snapshot::* as) {
    for (std::size_t i = 0; i < footprints.size(); ++i) {
      snapshots[i].*as =
          copy(footprints[i].out, std::ssize(snapshots[i].loads.of_output) * size_of(footprints[i].dtype));
    }
  };
  const auto restore = [&](std::string Snapshot::* from) {
    for (std::size_t i = 0; i < footprints.size(); ++i) {
      const std::string& bytes = snapshots[i].*from;
      if (!bytes.empty())
        check(cu.MemcpyHtoDAsync(std::bit_cast<CUdeviceptr>(footprints[i].out), bytes.data(), bytes.size(),
                                 stream),
              "copy to the GPU");
    }
    check(cu.StreamSynchronize(stream), "wait for a stream");
  };

  for (std::size_t i = 0; i < footprints.size(); ++i) {
    std::list<std::string> inputs;
    snapshots[i].loads = footprints[i].loads([&](const void* memory, std::int64_t size) -> const void* {
      return memory ? inputs.emplace_back(copy(memory, size)).data() : nullptr;
    });
  }
  save(&Snapshot::before);
  replacement();
  save(&Snapshot::replacement);
  restore(&Snapshot::before);
  check(original(), "launch the original kernel");
  save(&Snapshot::original);
  for (std::size_t i = 0; i < footprints.size(); ++i) {
    if (const auto difference = difference_beyond_rounding(footprints[i], snapshots[i])) {
      log(LogLevel::summary, fmt::format("{}: {}", id, *difference));
      if (kernel.trial) kernel.trial->has_failed = true;
      return false;
    }
  }
  restore(&Snapshot::replacement);
  // A launch that changes nothing shows nothing.
  const auto has_changed = [](const Snapshot& snapshot) { return snapshot.before != snapshot.original; };
  if (kernel.trial && std::ranges::any_of(snapshots, has_changed)) ++kernel.trial->passed;
  tally(Outcome::verified, id).add();
  return true;
}

}  // namespace detshim
