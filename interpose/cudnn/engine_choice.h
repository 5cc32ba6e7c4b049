// Pins the engine for one convolution, however the program goes about choosing.
//
// The program filters cuDNN's heuristic list by its own rules (TF32 and the like) and builds plans in list
// order, so the first plan that it builds is the first that it finds acceptable. That plan is the choice.
// Later ones are refused, which leaves a tuner nothing to time, except those that need less workspace: they
// are there for a program that cannot afford the first. Of all these, only the one that runs first may ever
// run.
#pragma once

#include <cstdint>
#include <limits>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "interpose/cudnn/library.h"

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
  explicit EngineChoice(const std::optional<ConvGeometry>& geometry, bool takes_own_kernel = false)
      : geometry_(geometry), takes_own_kernel_(takes_own_kernel) {}

  [[nodiscard]] bool takes_own_kernel() const { return takes_own_kernel_; }

  // Whether a fallback list for `geometry` carries on this choice.
  bool is_open_for(const std::optional<ConvGeometry>& geometry);

  // Whether the program may have this plan.
  bool admit(const Candidate& candidate);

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
  void drop_first();

  std::optional<ConvGeometry> geometry_;
  bool takes_own_kernel_;
  std::mutex mutex_;
  std::optional<Candidate> first_;
  std::set<std::uint64_t> admitted_;
  std::int64_t least_workspace_ = std::numeric_limits<std::int64_t>::max();
  std::optional<std::uint64_t> running_;
  std::optional<std::uint64_t> abandoned_;  // a first plan that was destroyed unused, and needed workspace
  bool keeps_first_ = false;
  std::vector<Library::Owned> adopted_;
};

}  // namespace detshim::cudnn
