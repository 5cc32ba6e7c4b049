// Makes a hook out of a row of the table and its handler.
#pragma once

#include <atomic>
#include <type_traits>
#include <utility>

#include "interpose/binding/caller_binding.h"
#include "interpose/loader/known_addresses.h"
#include "runtime/driver.h"

namespace detshim {

// A function that runs the hook's handler on `real`, to be handed out in its place.
void* wrap(HookId hook, void* real);

// A process can hold several definitions of a function, one for each CUDA runtime say, and a wrapper must
// call the one that it stands for. So each hook has several wrappers, each with a slot for its real function.
inline constexpr std::size_t kWrapperSlots = 6;
inline constinit std::array<std::array<std::atomic<void*>, kWrapperSlots>, kHooks.size()> real_functions{};

// One call can cross several hooks of an API: an export, a framework's stub, then a wrapper. Only the
// outermost acts. That also keeps detshim's own calls, and the library's inner ones, away from the handlers.
inline constinit thread_local std::array<bool, static_cast<std::size_t>(Api::tensorflow) + 1> inside_api{};

// These log why a call fails, and return a status of its API. The second is for the current exception.
[[gnu::cold]] int fail_as_undefined(HookId hook) noexcept;
[[gnu::cold]] int fail_as_thrown(HookId hook) noexcept;

// The driver evicts detshim from the caches on every launch, so what a launch passes through is kept to few
// frames, and marked hot to lie on few pages.
template <HookId kId, auto kHandler>
struct Hook;

template <HookId kId, class Result, class Real, class... Args, Result (*kHandler)(Real, Args...)>
struct Hook<kId, kHandler> {
  // Being noexcept, it can be jumped to.
  using Bypass = Result (*)(Args...) noexcept;

  static bool& inside() { return std::get<static_cast<std::size_t>(kHooks[kId].api)>(inside_api); }

  [[gnu::always_inline]] static bool steps_aside(const void* function) {
    return (kHooks[kId].api == Api::runtime && trusted_runtimes.contains(function)) || inside();
  }

  [[gnu::hot, gnu::noinline]] static Result call(Args... args, void* function) noexcept {
    struct Leave {
      ~Leave() { inside() = false; }
    };
    try {
      inside() = true;
      const Leave leave;
      return kHandler(reinterpret_cast<Real>(function), args...);
    } catch (const std::exception&) {
      return static_cast<Result>(fail_as_thrown(kId));  // NOLINT(*EnumCastOutOfRange)
    }
  }

  [[gnu::hot]] static Result exported(Args... args) noexcept {
    const Binding binding = binding_for_call(kId, __builtin_return_address(0));
    if (!binding.function) return static_cast<Result>(fail_as_undefined(kId));  // NOLINT(*EnumCastOutOfRange)
    if (binding.skips_handler || steps_aside(binding.function))
      return reinterpret_cast<Bypass>(binding.function)(args...);
    return call(args..., binding.function);
  }

  template <std::size_t kSlot>
  [[gnu::hot]] static Result wrapper(Args... args) noexcept {
    void* function = real_functions[kId][kSlot].load(std::memory_order_relaxed);
    return steps_aside(function) ? reinterpret_cast<Bypass>(function)(args...) : call(args..., function);
  }

  static void* wrapper_for(std::size_t slot) {
    return []<std::size_t... kSlot>(std::size_t index, std::index_sequence<kSlot...>) {
      return reinterpret_cast<void*>(std::array{&wrapper<kSlot>...}[index]);
    }(slot, std::make_index_sequence<kWrapperSlots>());
  }
};

using WrapperFor = void* (*)(std::size_t slot);

}  // namespace detshim

// exports.cpp jumps to the first, and wrap() calls the second.
#define DETSHIM_DEFINE(symbol, api, version, handler)              \
  extern "C" [[gnu::used]] constexpr auto detshim_entry_##symbol = \
      &Hook<id_of(#symbol), &handler>::exported;                   \
  extern "C" constexpr WrapperFor detshim_wrappers_##symbol = &Hook<id_of(#symbol), &handler>::wrapper_for;
