// Finds the definition that a caller would have bound to if detshim were not loaded.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "interpose/binding/hooks.h"

namespace detshim {

struct Binding {
  void* function = nullptr;
  // The hook's handler has nothing to do with these calls.
  bool skips_handler = false;
};

// What the code at `caller` can see by name.
Binding binding_in_scope(HookId hook, const void* caller);

// The binding of the callers in one module. Readers hold no lock, so it is never changed or freed.
struct KnownBinding {
  std::uintptr_t begin;
  std::uintptr_t end;
  Binding binding;
  const KnownBinding* next;
};

inline constinit std::array<std::atomic<const KnownBinding*>, kHooks.size()> known_bindings{};

// Until a hooked function has been called or looked up, an unload leaves nothing stale.
inline constinit std::atomic<bool> has_met_cuda{false};

[[gnu::cold]] Binding bind_and_remember(HookId hook, const void* caller) noexcept;

// Like binding_in_scope, for a call that has reached an export.
[[gnu::always_inline]] inline Binding binding_for_call(HookId hook, const void* caller) noexcept {
  const auto at = reinterpret_cast<std::uintptr_t>(caller);
  for (const auto* known = known_bindings[hook].load(std::memory_order_acquire); known; known = known->next) {
    if (at >= known->begin && at < known->end) return known->binding;
  }
  return bind_and_remember(hook, caller);
}

// Another library may take an unloaded one's addresses.
void forget_bindings() noexcept;

}  // namespace detshim
