// Reads the graphs that cuDNN's front end makes for attention, as jobs for detshim's own kernels.
#pragma once

#include "interpose/steer/cudnn/operation_graph.h"
#include "interpose/steer/cudnn/packs.h"
#include "replacements/primitives/attention_grad.h"

namespace detshim::cudnn {

// The last product writes floats, with atomics, and they are then copied to the queries' gradient.
struct AtomicEnding {
  const Record* product;
  const Record* copy;
};

// In 16 bits, with no gradient for a bias or a sink, which cuDNN may sum with atomics whatever the ending.
bool is_attention_gradient(std::span<const std::shared_ptr<Record>> operations);

// Nothing unless it ends so.
std::optional<AtomicEnding> atomic_ending_of(std::span<const std::shared_ptr<Record>> operations);

class AttentionGraph {
 public:
  // A gradient, and a forward pass. They throw Declined with the first thing that the kernels do not compute.
  AttentionGraph(std::span<const std::shared_ptr<Record>> operations, const AtomicEnding& ending);
  explicit AttentionGraph(std::span<const std::shared_ptr<Record>> operations);

  [[nodiscard]] bool is_gradient() const { return accumulator_id_.has_value(); }

  // With no pointers, and no scalars yet.
  [[nodiscard]] const attention_grad::Job& shape() const { return shape_; }

  // Throws Declined if something is missing, or a scalar is not as it is in attention.
  [[nodiscard]] attention_grad::Job bind(const Bindings& data) const;

 private:
  class Reader;

  // One that is passed by value.
  struct Scalar {
    std::int64_t id;
    bool is_integer;
    int factor = 1;
  };
  // For one side of the band: sign * (key - query) <= constant + scalars.
  struct Limit {
    int sign;
    int constant;
    std::vector<Scalar> scalars;
  };
  struct Place {
    attention_grad::Rows attention_grad::Job::* rows;
    std::int64_t id;
    std::optional<std::int64_t> starts_id;
  };

  attention_grad::Job shape_;
  std::vector<Place> places_;
  std::optional<std::int64_t> accumulator_id_;
  std::optional<std::pair<std::int64_t, std::int64_t>> lengths_ids_;
  std::optional<Scalar> scale_;
  std::optional<Scalar> one_;
  std::vector<Scalar> fills_;  // what masks put in place of a score
  std::vector<Limit> limits_;
};

}  // namespace detshim::cudnn
