#include "interpose/launch/comparison.h"

#include <algorithm>
#include <bit>
#include <list>

namespace detshim {

Comparison compare_outputs(const Plan& plan, Queue& queue, const std::function<CUresult()>& original) {
  const Driver& cu = driver();
  CUstream stream = queue.stream();
  const std::vector<Footprint>& footprints = plan.footprints;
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
  plan.enqueue(queue);
  save(&Snapshot::replacement);
  restore(&Snapshot::before);
  check(original(), "launch the original kernel");
  save(&Snapshot::original);
  for (std::size_t i = 0; i < footprints.size(); ++i) {
    if (auto difference = difference_beyond_rounding(footprints[i], snapshots[i]))
      return {std::move(difference)};
  }
  restore(&Snapshot::replacement);
  const auto has_changed = [](const Snapshot& snapshot) { return snapshot.before != snapshot.original; };
  return {.has_changed = std::ranges::any_of(snapshots, has_changed)};
}

}  // namespace detshim
