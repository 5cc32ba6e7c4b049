// What the program has put into cuDNN's backend descriptors. They cannot be read back reliably, and are often
// destroyed before the plan made from them runs.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "formats/lock_file.h"
#include "interpose/steer/cudnn/abi.h"
#include "replacements/ops/convolution/op.h"

namespace detshim::cudnn {

class EngineChoice;
struct SteeredAttention;

// The convolution in an operation graph.
struct GraphConvolution {
  ConvDirection direction;
  std::optional<ConvGeometry> geometry;
  bool is_fused;  // with other operations
  double alpha;
  double beta;
  std::int64_t x_id, w_id, y_id;
};

// An engine that the program may time, under `detshim tune`.
struct Contender {
  LockedChoice choice;
  std::string spelling;
};

struct Record {
  struct Value {
    std::vector<std::int64_t> integers;
    double real = 0;
    std::vector<std::shared_ptr<Record>> records;
  };

  std::map<int, Value> attributes;

  // For a graph, and the engine configurations and plans that came from its heuristics.
  std::shared_ptr<EngineChoice> choice;
  // For a graph and its plans.
  std::shared_ptr<const SteeredAttention> attention;
  std::atomic<bool> was_asked_for_workspace = false;  // of a plan, and so the program has what detshim added
  // For a configuration. One from a steered list is only a name for another descriptor, which detshim owns:
  // cuDNN can neither copy a configuration nor fill one twice, and listing them again is slow.
  Descriptor descriptor = nullptr;  // the one that cuDNN knows it by
  std::uint64_t serial = 0;
  // For a configuration and a plan. Nothing: cuDNN would not say.
  std::optional<bool> deterministic;
  std::shared_ptr<const Contender> contender;
  // For a finished plan, so that running it follows no links.
  std::uint64_t config_serial = 0;
  std::optional<GraphConvolution> convolution;

  // An empty value, or null, if the attribute was not set.
  [[nodiscard]] const Value& operator[](int attribute) const;
  [[nodiscard]] std::int64_t integer(int attribute, std::int64_t otherwise) const;
  [[nodiscard]] std::shared_ptr<Record> child(int attribute) const;
};

// Null if nothing was recorded.
std::shared_ptr<Record> find_record(Descriptor descriptor);
std::shared_ptr<Record> make_record(Descriptor descriptor);
std::shared_ptr<Record> take_record(Descriptor descriptor);

// What to give cuDNN in place of the program's descriptor.
Descriptor descriptor_behind(Descriptor descriptor);

void record_attribute(Descriptor descriptor, Attribute name, ValueType type, std::int64_t count,
                      const void* values);

std::optional<GraphConvolution> convolution_in(const Record* graph);

}  // namespace detshim::cudnn
