// Pins the engine for one convolution, however the program goes about choosing.
//
// The program filters cuDNN's heuristic list by its own rules (TF32 and the like) and builds plans in list
// order. It may throw some away again, because it has a list of faulty engines. The first plan that it keeps
// is the choice. Only the plan that runs first may ever run, which leaves a tuner nothing to time. If that is
// a later one, as when the program cannot afford the first, the first runs in its place.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "interpose/steer/cudnn/gpu.h"
#include "interpose/steer/cudnn/library.h"
#include "replacements/ops/convolution/geometry.h"

namespace detshim::cudnn {

struct Candidate {
  Descriptor plan;
  Descriptor config;
  std::uint64_t config_serial;  // plans from one configuration are interchangeable
  std::int64_t workspace_bytes;
  bool deterministic;
};

class EngineChoice {
 public:
  explicit EngineChoice(const std::optional<ConvGeometry>& geometry, bool takes_own_kernel = false,
                        std::int64_t (*free_bytes)() = free_gpu_bytes)
      : geometry_(geometry), takes_own_kernel_(takes_own_kernel), free_bytes_(free_bytes) {}

  [[nodiscard]] bool takes_own_kernel() const { return takes_own_kernel_; }

  // Whether a fallback list for `geometry` carries on this choice.
  bool is_open_for(const std::optional<ConvGeometry>& geometry);

  // The program has built this plan.
  void add(const Candidate& candidate);

  struct Verdict {
    bool may_run = false;
    bool passes_over_first = false;
    std::optional<Candidate> first{};  // a deterministic plan to run instead, if its workspace can be found
  };
  Verdict begin_run(std::uint64_t config_serial);

  // A plan that cuDNN will not run is out of the running, whatever the memory.
  void run_failed(std::uint64_t config_serial);

  // Keeps the first plan alive from now on, for running in place of another.
  void keep_first();

  // The program is done with a plan or configuration. Returns true if this object will destroy it later.
  bool adopt_or_forget(Descriptor descriptor, OnDescriptor destroy);

 private:
  struct Entry : Candidate {  // its descriptors are null once they are destroyed
    bool has_failed = false;
    bool was_affordable = false;  // when the program threw it away
  };

  Entry* entry_of(std::uint64_t config_serial);
  std::optional<std::size_t> passed_over_by(const Entry& own);

  std::optional<ConvGeometry> geometry_;
  bool takes_own_kernel_;
  std::int64_t (*free_bytes_)();
  std::mutex mutex_;
  std::vector<Entry> entries_;  // one for each configuration, in the order of building
  std::optional<std::uint64_t> running_;
  std::optional<std::size_t> first_;  // the entry that the running one passes over
  bool keeps_first_ = false;
  std::vector<Library::Owned> adopted_;
};

}  // namespace detshim::cudnn
