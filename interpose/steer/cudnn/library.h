// The cuDNN that a hooked call was meant for. A process can hold more than one.
#pragma once

#include <cuda.h>

#include <map>
#include <memory>
#include <vector>

#include "interpose/steer/cudnn/abi.h"

namespace detshim::cudnn {

struct Library {
  // The library that defines `function`.
  template <class Function>
  static const Library& of(Function function) {
    return at(reinterpret_cast<const void*>(function));
  }

  using Owned = std::unique_ptr<void, OnDescriptor>;
  [[nodiscard]] Owned create(DescriptorType type) const;
  [[nodiscard]] CUstream stream_of(Handle handle) const;
  // `action` is for the error's message.
  [[nodiscard]] std::int64_t number_in(Descriptor descriptor, Attribute name, ValueType type,
                                       const char* action) const;
  [[nodiscard]] std::vector<Owned> children_of(Descriptor config, Attribute name, DescriptorType type,
                                               std::size_t most) const;
  [[nodiscard]] std::map<std::int64_t, std::int64_t> knobs_of(Descriptor config) const;
  [[nodiscard]] Status not_supported() const {
    return version() < 90000 ? kNotSupportedBefore9 : kNotSupported;
  }

  // One that the library lacks throws when it is called.
  std::size_t (*version)();
  Status (*get_stream)(Handle, CUstream*);
  Status (*create_descriptor)(DescriptorType, Descriptor*);
  OnDescriptor destroy;
  OnDescriptor finalize;
  SetAttribute set_attribute;
  GetAttribute get_attribute;
  Status (*get_tensor)(Descriptor, int, DataType*, int*, int*, int*);
  Status (*get_filter)(Descriptor, int, DataType*, Format*, int*, int*);
  Status (*get_convolution)(Descriptor, int, int*, int*, int*, int*, int*, DataType*);
  Status (*get_group_count)(Descriptor, int*);
  ListAlgorithms list_algorithms[3];  // by ConvDirection
  CtcWorkspace ctc_workspace;
  CtcWorkspaceV8 ctc_workspace_v8;

 private:
  static const Library& at(const void* function);
};

// Throws unless `status` is success. `action` completes "could not ...".
void check(Status status, const char* action);

}  // namespace detshim::cudnn
