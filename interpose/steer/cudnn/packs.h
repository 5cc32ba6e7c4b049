// The data that the program has bound in its variant packs, which cuDNN does not give back. Frameworks make a
// pack for each call, so these are kept apart from records.h, and take no allocation and no lock.
#pragma once

#include <vector>

#include "interpose/steer/cudnn/library.h"

namespace detshim::cudnn {

struct Bindings {
  std::vector<std::int64_t> ids;
  std::vector<void*> pointers;
  void* workspace = nullptr;
  bool says_more = false;  // such as other shapes than the graph's

  // Null if it is not bound.
  [[nodiscard]] void* operator[](std::int64_t id) const;
};

// cuDNN numbers the attributes of each kind of descriptor from a new hundred.
inline bool is_for_a_pack(Attribute name) { return name >= kPackIds && name < kPackIds + 100; }

void record_in_pack(Descriptor pack, Attribute name, std::int64_t count, const void* values);
// True of nearly every pack that has data, and of nothing else. It takes no lock.
bool is_known_pack(Descriptor descriptor);
// Returns whether it was one.
bool forget_pack(Descriptor pack);

// They last as long as the pack.
const Bindings& bindings_in(Descriptor pack);

// Runs a plan with a pack of detshim's own.
Status execute_on(Execute real, Handle handle, Descriptor plan, const Bindings& data);

}  // namespace detshim::cudnn
