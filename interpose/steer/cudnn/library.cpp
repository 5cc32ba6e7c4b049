#include "interpose/steer/cudnn/library.h"

#include <map>
#include <mutex>
#include <stdexcept>

#include "base/formatted.h"
#include "base/lasting.h"
#include "interpose/loader/modules.h"

namespace detshim::cudnn {
namespace {

template <class Result, class... Args>
void find(const Module& module, const char* symbol, Result (*&function)(Args...)) {
  function = reinterpret_cast<Result (*)(Args...)>(module.find(symbol));
  if (!function)
    function = [](Args...) -> Result {
      throw std::runtime_error("cuDNN lacks a function that steering needs");
    };
}

Library load(const void* function) {
  const Module module = module_at(function).value();
  Library library{};
  find(module, "cudnnGetVersion", library.version);
  find(module, "cudnnGetStream", library.get_stream);
  find(module, "cudnnBackendCreateDescriptor", library.create_descriptor);
  find(module, "cudnnBackendDestroyDescriptor", library.destroy);
  find(module, "cudnnBackendFinalize", library.finalize);
  find(module, "cudnnBackendSetAttribute", library.set_attribute);
  find(module, "cudnnBackendGetAttribute", library.get_attribute);
  find(module, "cudnnGetTensorNdDescriptor", library.get_tensor);
  find(module, "cudnnGetFilterNdDescriptor", library.get_filter);
  find(module, "cudnnGetConvolutionNdDescriptor", library.get_convolution);
  find(module, "cudnnGetConvolutionGroupCount", library.get_group_count);
  find(module, "cudnnGetConvolutionForwardAlgorithm_v7", library.list_algorithms[0]);
  find(module, "cudnnGetConvolutionBackwardDataAlgorithm_v7", library.list_algorithms[1]);
  find(module, "cudnnGetConvolutionBackwardFilterAlgorithm_v7", library.list_algorithms[2]);
  find(module, "cudnnGetCTCLossWorkspaceSize", library.ctc_workspace);
  find(module, "cudnnGetCTCLossWorkspaceSize_v8", library.ctc_workspace_v8);
  return library;
}

}  // namespace

const Library& Library::at(const void* function) {
  auto& known = immortal<std::pair<std::mutex, std::map<const void*, Library>>>();
  std::unique_lock lock(known.first);
  if (const auto found = known.second.find(function); found != known.second.end()) return found->second;
  // Loading takes the loader's lock, which a library's constructor may hold while it calls cuDNN.
  lock.unlock();
  const Library library = load(function);
  lock.lock();
  return known.second.emplace(function, library).first->second;
}

Library::Owned Library::create(DescriptorType type) const {
  Descriptor descriptor = nullptr;
  check(create_descriptor(type, &descriptor), "create a cuDNN descriptor");
  return {descriptor, destroy};
}

CUstream Library::stream_of(Handle handle) const {
  CUstream stream = nullptr;
  check(get_stream(handle, &stream), "get a cuDNN handle's stream");
  return stream;
}

std::int64_t Library::number_in(Descriptor descriptor, Attribute name, ValueType type,
                                const char* action) const {
  std::int64_t value = 0;
  std::int64_t count = 0;
  check(get_attribute(descriptor, name, type, 1, &count, &value), action);
  return value;
}

std::vector<Library::Owned> Library::children_of(Descriptor config, Attribute name, DescriptorType type,
                                                 std::size_t most) const {
  std::vector<Owned> owned;
  std::vector<Descriptor> list(most);
  for (Descriptor& child : list) child = owned.emplace_back(create(type)).get();
  std::int64_t count = 0;
  check(
      get_attribute(config, name, kTypeDescriptor, std::ssize(list), &count, static_cast<void*>(list.data())),
      "describe an engine");
  owned.erase(owned.begin() + std::min(count, std::ssize(owned)), owned.end());
  return owned;
}

std::map<std::int64_t, std::int64_t> Library::knobs_of(Descriptor config) const {
  constexpr std::size_t kMostKnobs = 64;
  std::map<std::int64_t, std::int64_t> knobs;
  for (const Owned& knob : children_of(config, kConfigKnobs, kKnobChoice, kMostKnobs)) {
    knobs[number_in(knob.get(), kKnobType, kTypeKnob, "describe an engine")] =
        number_in(knob.get(), kKnobValue, kTypeInt64, "describe an engine");
  }
  return knobs;
}

void check(Status status, const char* action) {
  if (status != kSuccess)
    throw std::runtime_error(formatted("could not {} (cuDNN status {})", action, status));
}

}  // namespace detshim::cudnn
