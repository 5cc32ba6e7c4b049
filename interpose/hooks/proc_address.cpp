// cuGetProcAddress: how the CUDA runtime and NVIDIA's libraries find the driver's functions.

#include <algorithm>
#include <optional>

#include "base/formatted.h"
#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/binding/hooks.h"
#include "interpose/loader/modules.h"
#include "interpose/report/log.h"
#include "interpose/report/summary.h"

namespace detshim {
namespace {

// The table has every ABI up to this CUDA version.
constexpr int kNewestKnownVersion = 13050;

// The newest ABI that `version` has, in the per-thread flavour if that is wanted and exists.
std::optional<HookId> hook_for(std::string_view name, int version, bool per_thread) {
  const auto rank = [](HookId id) { return std::pair(kHooks[id].is_per_thread(), kHooks[id].first_version); };
  std::optional<HookId> best;
  for (HookId id = 0; id < kHooks.size(); ++id) {
    const HookInfo& hook = kHooks[id];
    if (hook.api != Api::driver || hook.base_name != name || hook.first_version > version) continue;
    if ((per_thread || !hook.is_per_thread()) && (!best || rank(id) > rank(*best))) best = id;
  }
  return best;
}

// A newer version of a hooked function, whose parameters are unknown. Some programs look every function up,
// so it counts only once it is called.
struct Unknown {
  std::atomic<void*> function{nullptr};
  std::atomic<HookId> hook{0};
  std::atomic<int> version{0};

  void count() const {
    tally(Outcome::not_fixed, kHooks[hook].base_name,
          formatted("its form for CUDA version {} is unknown, so detshim does not see what it does",
                    version.load()))
        .add();
  }
};

constinit std::array<Unknown, 32> unknown_versions{};

// The driver's functions take integers, pointers and small structs. This holds those that registers do not.
struct OnStack {
  std::uint64_t words[16];
};

template <std::size_t kSlot>
CUresult call_unknown(void* a, void* b, void* c, void* d, void* e, void* f, OnStack rest) noexcept {
  best_effort([] { unknown_versions[kSlot].count(); });
  return reinterpret_cast<decltype(&call_unknown<kSlot>)>(unknown_versions[kSlot].function.load())(
      a, b, c, d, e, f, rest);
}

void* watched(HookId hook, int version, void* real) {
  constexpr auto kCallers = []<std::size_t... kSlot>(std::index_sequence<kSlot...>) {
    return std::array{&call_unknown<kSlot>...};
  }(std::make_index_sequence<std::tuple_size_v<decltype(unknown_versions)>>());
  for (std::size_t slot = 0; slot < kCallers.size(); ++slot) {
    Unknown& unknown = unknown_versions[slot];
    if (void* held = nullptr; !unknown.function.compare_exchange_strong(held, real) && held != real) continue;
    unknown.hook = hook;
    unknown.version = version;
    return reinterpret_cast<void*>(kCallers[slot]);
  }
  Unknown{real, hook, version}.count();
  return real;
}

template <class Real, class... Rest>
CUresult resolve(Real real, const char* name, void** function, int version, cuuint64_t flags,
                 Rest... status) {
  const CUresult result = real(name, function, version, flags, status...);
  if (result != CUDA_SUCCESS || !*function || is_in_detshim(*function)) return result;
  const auto hook = hook_for(name, version, (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0);
  if (!hook || settings().mode == Mode::off) return result;
  if (version > kNewestKnownVersion) {
    void* known = nullptr;
    real(name, &known, kNewestKnownVersion, flags, Rest{}...);
    if (known != *function) {
      *function = watched(*hook, version, *function);
      return result;
    }
  }
  *function = wrap(*hook, *function);
  return result;
}

}  // namespace

CUresult on_get_proc_address(CUresult (*real)(const char*, void**, int, cuuint64_t), const char* name,
                             void** function, int version, cuuint64_t flags) {
  return resolve(real, name, function, version, flags);
}

CUresult on_get_proc_address_v2(CUresult (*real)(const char*, void**, int, cuuint64_t, void*),
                                const char* name, void** function, int version, cuuint64_t flags,
                                void* status) {
  return resolve(real, name, function, version, flags, status);
}

DETSHIM_LOOKUP_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim
