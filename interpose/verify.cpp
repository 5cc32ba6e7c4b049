#include "interpose/verify.h"

#include <fmt/format.h>

#include <bit>
#include <list>

#include "interpose/log.h"
#include "replacements/runtime/driver.h"

namespace detshim {

// The copies are kept on the host, because the framework may hold all the GPU's memory.
bool run_both(const Kernel& kernel, std::span<const Footprint> footprints, CUstream stream,
              const std::function<void()>& replacement, const std::function<CUresult()>& original) {
  const Driver& cu = driver();
  const std::string& id = kernel.match.signature->id;
  if (footprints.empty() || is_capturing(stream)) {
    replacement();
    tally(Outcome::redirected, id,
          footprints.empty() ? "of these, not verified because they keep their own kernel"
                             : "of these, not verified because a graph captured them")
        .add();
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
      return false;
    }
  }
  restore(&Snapshot::replacement);
  tally(Outcome::verified, id).add();
  return true;
}

}  // namespace detshim
