#include "tests/hooks/fake_cudnn_backend.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <span>
#include <vector>

namespace detshim::cudnn {
namespace {

struct Object {
  bool is_live = true;
  int engine = -1;  // of an engine, a configuration or a plan
};

FakeBackend backend;
std::vector<Object*> destroyed;

Object& object(Descriptor descriptor) {
  if (!static_cast<Object*>(descriptor)->is_live) std::abort();
  return *static_cast<Object*>(descriptor);
}

Status list_engines(std::span<const Descriptor> configs, std::int64_t& count) {
  count = std::ssize(kFakeEngines);
  if (configs.empty()) return kSuccess;
  ++backend.listings;
  count = std::min(count, std::ssize(configs));
  for (int i = 0; i < count; ++i) {
    // As in cuDNN, a configuration is filled only once.
    if (!configs[i] || object(configs[i]).engine >= 0) return kBadParameter;
    object(configs[i]).engine = i;
  }
  return kSuccess;
}

}  // namespace

extern "C" {

FakeBackend* fake_backend() { return &backend; }

std::size_t cudnnGetVersion() { return backend.version; }

Status cudnnGetStream(Handle, void** stream) { return *stream = nullptr, kSuccess; }

Status cudnnBackendCreateDescriptor(DescriptorType, Descriptor* descriptor) {
  static std::deque<Object> objects;
  if (destroyed.empty()) destroyed.push_back(&objects.emplace_back());
  *descriptor = &(*destroyed.back() = {});
  destroyed.pop_back();
  ++backend.live_descriptors;
  return kSuccess;
}

Status cudnnBackendDestroyDescriptor(Descriptor descriptor) {
  destroyed.push_back(&object(descriptor));
  destroyed.back()->is_live = false;
  --backend.live_descriptors;
  return kSuccess;
}

Status cudnnBackendSetAttribute(Descriptor descriptor, Attribute name, ValueType, std::int64_t,
                                const void* values) {
  if (name != kPlanConfig) return kSuccess;
  object(descriptor).engine = object(*static_cast<const Descriptor*>(values)).engine;
  return object(descriptor).engine >= 0 ? kSuccess : kBadParameter;
}

Status cudnnBackendGetAttribute(Descriptor descriptor, Attribute name, ValueType, std::int64_t capacity,
                                std::int64_t* count, void* values) {
  const auto* descriptors = static_cast<const Descriptor*>(values);
  if (name == kHeuristicsResults) return list_engines({descriptors, descriptors + capacity}, *count);
  const int engine = object(descriptor).engine;
  if (engine < 0) return kBadParameter;
  *count = 1;
  if (name == kConfigEngine || name == kConfigKnobs) {
    object(*descriptors).engine = engine;
  } else if (name == kKnobType) {
    *static_cast<int*>(values) = kKernelKnob;
  } else if (name == kKnobValue) {
    *static_cast<std::int64_t*>(values) = kFakeEngines.at(engine).kernel;
  } else if (name == kEngineNumericalNotes) {
    *static_cast<int*>(values) =
        kFakeEngines.at(engine).is_deterministic ? kTensorCoreNote : kNondeterministicNote;
  } else if (name == kEngineIndex) {
    *static_cast<std::int64_t*>(values) = kFakeEngines.at(engine).index;
  } else if (name == kPlanWorkspaceSize) {
    *static_cast<std::int64_t*>(values) = kFakeEngines.at(engine).workspace_bytes;
  } else {
    return kBadParameter;
  }
  return kSuccess;
}

Status cudnnBackendFinalize(Descriptor descriptor) { return object(descriptor), kSuccess; }

Status cudnnBackendExecute(Handle, Descriptor plan, Descriptor) {
  if (object(plan).engine == backend.failing) return kInternalError;
  backend.last_run = object(plan).engine;
  return kSuccess;
}

}  // extern "C"
}  // namespace detshim::cudnn
