// cuGetProcAddress: how the CUDA runtime and NVIDIA's libraries find the driver's functions.
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/binding/hooks.h"
#include "interpose/loader/modules.h"
#include "interpose/report/summary.h"

namespace detshim {
namespace {

// The table has every ABI up to this CUDA version.
constexpr int kNewestKnownVersion = 13000;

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
      tally(Outcome::not_fixed, name,
            fmt::format("its form for CUDA version {} is unknown, so calls to it are not seen", version))
          .add();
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
