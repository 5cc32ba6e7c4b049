#include "interpose/binding/define.h"

#include "base/formatted.h"
#include "formats/settings.h"
#include "interpose/report/log.h"
#include "interpose/report/summary.h"

namespace detshim {

#define DETSHIM_DECLARE(symbol, api, version, handler) extern "C" const WrapperFor detshim_wrappers_##symbol;
DETSHIM_HOOKS(DETSHIM_DECLARE)

namespace {

#define DETSHIM_ADDRESS(symbol, api, version, handler) &detshim_wrappers_##symbol,
constexpr std::array kWrappers{DETSHIM_HOOKS(DETSHIM_ADDRESS)};

int fail(HookId hook, const char* why, CUresult driver_status) noexcept {
  constexpr int kCudnnInternalError = 4000;
  log_failure(kHooks[hook].symbol, why);
  return kHooks[hook].api == Api::cudnn ? kCudnnInternalError : int{driver_status};
}

}  // namespace

int fail_as_undefined(HookId hook) noexcept {
  return fail(hook, "no loaded library defines it", CUDA_ERROR_NOT_FOUND);
}

int fail_as_thrown(HookId hook) noexcept {
  try {
    throw;
  } catch (const DriverError& error) {
    return fail(hook, error.what(), error.status);
  } catch (const std::exception& error) {
    return fail(hook, error.what(), CUDA_ERROR_UNKNOWN);
  }
}

void* wrap(HookId hook, void* real) {
  if (settings().mode == Mode::off) return real;
  for (std::size_t slot = 0; slot < kWrapperSlots; ++slot) {
    void* held = nullptr;
    if (real_functions[hook][slot].compare_exchange_strong(held, real) || held == real)
      return (*kWrappers[hook])(slot);
    if ((*kWrappers[hook])(slot) == real) return real;
  }
  tally(Outcome::not_fixed, kHooks[hook].symbol,
        formatted("the process has more than {} definitions of it, and calls to the rest are not seen",
                  kWrapperSlots))
      .add();
  return real;
}

}  // namespace detshim
