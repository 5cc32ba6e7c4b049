// Makes the exports and wrappers from the hook table.
#include "interpose/binding/hooks.h"

#include <fmt/format.h>

#include <atomic>
#include <type_traits>
#include <utility>

#include "formats/settings.h"
#include "interpose/binding/caller_binding.h"
#include "interpose/hooks/handlers.h"
#include "interpose/loader/known_addresses.h"
#include "interpose/report/log.h"
#include "interpose/report/summary.h"
#include "runtime/driver.h"

namespace detshim {
namespace {

// A process can hold several definitions of a function, one for each CUDA runtime say, and a wrapper must
// call the one that it stands for. So each hook has several wrappers, each with a slot for its real function.
constexpr std::size_t kSlots = 6;
constinit std::array<std::array<std::atomic<void*>, kSlots>, kHooks.size()> real_functions{};

// One call can cross several hooks of an API: an export, a framework's stub, then a wrapper. Only the
// outermost acts. That also keeps detshim's own calls, and the library's inner ones, away from the handlers.
constinit thread_local std::array<bool, static_cast<std::size_t>(Api::tensorflow) + 1> inside_api{};

class Inside {
 public:
  explicit Inside(bool& flag) : flag_(flag) { flag_ = true; }
  ~Inside() { flag_ = false; }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

 private:
  bool& flag_;
};

template <class Result>
[[gnu::cold]] Result fail(HookId hook, const char* why,
                          CUresult driver_status = CUDA_ERROR_UNKNOWN) noexcept {
  log_failure(kHooks[hook].symbol, why);
  if constexpr (!std::is_void_v<Result>) {
    // NOLINTNEXTLINE(*EnumCastOutOfRange): each API gets a status of its own
    return static_cast<Result>(kHooks[hook].api == Api::cudnn ? cudnn::kInternalError : int{driver_status});
  }
}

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

  [[gnu::always_inline]] static Result call(void* function, Args... args) noexcept {
    try {
      const Inside guard(inside());
      return kHandler(reinterpret_cast<Real>(function), args...);
    } catch (const DriverError& error) {
      return fail<Result>(kId, error.what(), error.status);
    } catch (const std::exception& error) {
      return fail<Result>(kId, error.what());
    }
  }

  [[gnu::hot]] static Result exported(Args... args) noexcept {
    const Binding binding = binding_for_call(kId, __builtin_return_address(0));
    if (!binding.function) return fail<Result>(kId, "no loaded library defines it", CUDA_ERROR_NOT_FOUND);
    if (binding.skips_handler || steps_aside(binding.function))
      return reinterpret_cast<Bypass>(binding.function)(args...);
    return call(binding.function, args...);
  }

  template <std::size_t kSlot>
  [[gnu::hot]] static Result wrapper(Args... args) noexcept {
    void* function = real_functions[kId][kSlot].load(std::memory_order_relaxed);
    return steps_aside(function) ? reinterpret_cast<Bypass>(function)(args...) : call(function, args...);
  }

  static void* wrapper_for(std::size_t slot) {
    return []<std::size_t... kSlot>(std::size_t index, std::index_sequence<kSlot...>) {
      return reinterpret_cast<void*>(std::array{&wrapper<kSlot>...}[index]);
    }(slot, std::make_index_sequence<kSlots>());
  }
};

consteval HookId id_of(std::string_view symbol) {
  HookId id = 0;
  while (kHooks.at(id).symbol != symbol) ++id;
  return id;
}

#define DETSHIM_WRAPPERS(symbol, api, base, version, handler) &Hook<id_of(#symbol), &handler>::wrapper_for,
constexpr std::array kWrappers{DETSHIM_HOOKS(DETSHIM_WRAPPERS)};

}  // namespace

// An export is a jump, so that its type need not be spelt out again and the caller's return address survives.
#define DETSHIM_EXPORT(symbol, api, base, version, handler)                                   \
  extern "C" [[gnu::used, gnu::visibility("hidden")]] constexpr auto detshim_entry_##symbol = \
      &Hook<id_of(#symbol), &handler>::exported;                                              \
  asm(".pushsection .text\n.globl " #symbol "\n.type " #symbol ", @function\n" #symbol        \
      ":\nendbr64\njmp *detshim_entry_" #symbol "(%rip)\n.size " #symbol ", .-" #symbol "\n.popsection");
DETSHIM_HOOKS(DETSHIM_EXPORT)

void* wrap(HookId hook, void* real) {
  if (settings().mode == Mode::off) return real;
  for (std::size_t slot = 0; slot < kSlots; ++slot) {
    void* held = nullptr;
    if (real_functions[hook][slot].compare_exchange_strong(held, real) || held == real)
      return kWrappers[hook](slot);
    if (kWrappers[hook](slot) == real) return real;
  }
  tally(Outcome::not_fixed, kHooks[hook].symbol,
        fmt::format("the process has more than {} definitions of it, and calls to the rest are not seen",
                    kSlots))
      .add();
  return real;
}

}  // namespace detshim
