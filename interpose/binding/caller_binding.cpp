#include "interpose/binding/caller_binding.h"

#include <atomic>

#include "base/lasting.h"
#include "formats/settings.h"
#include "interpose/loader/modules.h"

namespace detshim {
namespace {

Binding binding_for_export(HookId hook, const void* caller) {
  Binding binding = binding_in_scope(hook, caller);
  if (!binding.function) {
    // A tail call hides the true caller, whose libraries may be local ones.
    for (const Module& module : loaded_modules()) {
      if (!binding.function) binding.function = module.find(kHooks[hook].symbol);
    }
  }
  binding.skips_handler = binding.skips_handler || settings().mode == Mode::off;
  return binding;
}

void remember(HookId hook, const void* caller, Binding binding) {
  const auto module = module_at(caller);
  const auto at = reinterpret_cast<std::uintptr_t>(caller);
  auto* known = make_lasting<KnownBinding>(module ? module->begin : at, module ? module->end : at + 1,
                                           binding, known_bindings[hook].load());
  while (!known_bindings[hook].compare_exchange_weak(known->next, known)) {
  }
}

}  // namespace

Binding binding_in_scope(HookId hook, const void* caller) {
  const auto module = module_at(caller);
  void* global = next_definition(kHooks[hook].symbol);
  if (!module) return {global};
  void* local = module->find(kHooks[hook].symbol);
  // The loader tries the global scope first, but passes over a definition of another version. So a versioned
  // one there, such as another CUDA runtime's, yields to what the caller was linked against.
  const auto definer = module_at(global);
  const bool global_wins = definer && (!local || !definer->defines_versions);
  // Steering one part of cuDNN or cuBLAS as it calls another would change a call from the inside. They choose
  // among cuBLASLt's algorithms by rule, and may need one that is not the first.
  const Api api = kHooks[hook].api;
  const bool is_internal = ((api == Api::cudnn || api == Api::cublas || api == Api::compiler) &&
                            module->file_name().starts_with("libcudnn")) ||
                           (api == Api::cublas && module->file_name().starts_with("libcublas"));
  return {global_wins ? global : local, is_internal};
}

Binding bind_and_remember(HookId hook, const void* caller) noexcept {
  has_met_cuda.store(true);
  try {
    const Binding binding = binding_for_export(hook, caller);
    if (binding.function) remember(hook, caller, binding);
    return binding;
  } catch (const std::exception&) {
    return {};
  }
}

void forget_bindings() noexcept {
  for (auto& head : known_bindings) head.store(nullptr);
}

}  // namespace detshim
