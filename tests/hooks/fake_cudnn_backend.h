// A stand-in for cuDNN's backend interface that runs nothing, and notes what it is asked to do.
#pragma once

#include <array>
#include <cstdint>

#include "interpose/steer/cudnn/abi.h"

namespace detshim::cudnn {

struct FakeEngine {
  bool is_deterministic;
  std::int64_t workspace_bytes;
  std::int64_t index;   // cuDNN's own number
  std::int64_t kernel;  // its one knob
};

// The heuristics list them in this order. An engine is known by its place here.
inline constexpr std::array<FakeEngine, 4> kFakeEngines{
    {{false, 0, 0, 0}, {true, 100, 5, 35}, {true, 200, 7, 7}, {true, 0, 1, 3}}};

inline constexpr Status kBadParameter = 2000;

struct FakeBackend {
  std::size_t version = 90000;
  int live_descriptors = 0;
  int listings = 0;
  int last_run = -1;  // an engine
  int failing = -1;   // an engine whose plans do not run
};

extern "C" {
FakeBackend* fake_backend();
// A new descriptor takes the address of the one destroyed last.
Status cudnnBackendCreateDescriptor(DescriptorType type, Descriptor* descriptor);
Status cudnnBackendDestroyDescriptor(Descriptor descriptor);
Status cudnnBackendSetAttribute(Descriptor descriptor, Attribute name, ValueType type, std::int64_t count,
                                const void* values);
Status cudnnBackendGetAttribute(Descriptor descriptor, Attribute name, ValueType type, std::int64_t capacity,
                                std::int64_t* count, void* values);
Status cudnnBackendFinalize(Descriptor descriptor);
Status cudnnBackendExecute(Handle handle, Descriptor plan, Descriptor pack);
}

}  // namespace detshim::cudnn
