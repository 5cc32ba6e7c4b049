// The hooks on the C library. Allocators and sanitizers call these while they start up, so a call that is not
// for detshim takes no lock, allocates nothing and uses no function that another preload may replace.
#include <unistd.h>

#include <atomic>
#include <exception>

#include "base/libc_dlsym.h"
#include "interpose/binding/define.h"
#include "interpose/launch/images.h"
#include "interpose/launch/kernel.h"
#include "interpose/loader/known_addresses.h"
#include "interpose/loader/modules.h"
#include "interpose/report/log.h"
#include "interpose/steer/python.h"
#include "interpose/steer/variables.h"

namespace detshim {
namespace {

// What follows `prefix` in `text`, or null if `text` does not start with it.
const char* after(const char* prefix, const char* text) {
  while (*prefix != '\0') {
    if (*prefix++ != *text++) return nullptr;
  }
  return text;
}

bool equal(const char* a, const char* b) {
  const char* rest = after(a, b);
  return rest && *rest == '\0';
}

// kHooks.size() if there is none.
HookId hook_named(const char* symbol) {
  HookId id = 0;
  while (id < kHooks.size() && !equal(kHooks[id].symbol, symbol)) ++id;
  return id;
}

// The next definition may be another preload's.
template <class Function>
Function next(std::atomic<Function>& cached, const char* symbol) {
  Function function = cached.load(std::memory_order_relaxed);
  if (!function) {
    function = reinterpret_cast<Function>(next_definition(symbol));
    cached.store(function, std::memory_order_relaxed);
  }
  return function;
}

constinit std::atomic<Dlsym> next_dlsym{};
constinit std::atomic<int (*)(void*)> next_dlclose{};
constinit std::atomic<char* (*)(const char*)> next_getenv{};

// Looking getenv up can allocate, and an allocator that is starting up calls getenv. So it is looked up here,
// and until then the environment is searched directly.
[[gnu::constructor]] void find_next_getenv() { next(next_getenv, "getenv"); }

char* real_getenv(const char* name) {
  if (const auto function = next_getenv.load(std::memory_order_relaxed)) return function(name);
  for (char** entry = environ; entry && *entry; ++entry) {
    const char* rest = after(name, *entry);
    if (rest && *rest == '=') return *entry + (rest - *entry) + 1;
  }
  return nullptr;
}

void* find_hooked(void* handle, const char* symbol) noexcept {
  const HookId hook = hook_named(symbol);
  const Dlsym lookup = next(next_dlsym, "dlsym");
  void* found = lookup(handle, symbol);
  if (!found) return nullptr;
  has_met_cuda.store(true);
  try {
    const Binding binding = binding_in_scope(hook, __builtin_return_address(0));
    if (is_in_detshim(found)) {
      // An export must not make a function seem to exist. The second lookup fails and sets dlerror.
      if (!binding.function) return libc_dlsym()(RTLD_NEXT, symbol);
      found = binding.function;
    }
    return binding.skips_handler ? found : wrap(hook, found);
  } catch (const std::exception& error) {
    log_failure(symbol, error.what());
    return found;
  }
}

void forget_what_was_unloaded() noexcept {
  static constinit std::atomic<std::uint64_t> unloads_seen{0};
  if (!has_met_cuda.load()) return;
  // Most calls of dlclose only drop a reference, and binding again is slow and takes memory for good.
  const std::uint64_t unloads = modules_unloaded();
  if (unloads_seen.exchange(unloads) == unloads) return;
  forget_bindings();
  // CUDA 11's runtime unloads a library's modules by a private route.
  best_effort(forget_handles);
  best_effort(forget_libraries);
}

}  // namespace

extern "C" {

// Picks the function that the dlsym stub jumps to.
[[gnu::used, gnu::visibility("hidden")]] Dlsym detshim_route_dlsym(void* handle,
                                                                   const char* symbol) noexcept {
  for (const char* prefix : {"PyInit_", "PyModExport_"}) {
    if (const char* extension = symbol ? after(prefix, symbol) : nullptr) on_python_extension(extension);
  }
  // RTLD_NEXT comes from another interposer, which is below an export already or means to be.
  const bool is_ours = handle != RTLD_NEXT && symbol && hook_named(symbol) != kHooks.size();
  return is_ours ? &find_hooked : next(next_dlsym, "dlsym");
}

[[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  const int result = next(next_dlclose, "dlclose")(handle);
  forget_what_was_unloaded();
  trusted_runtimes.clear();
  for (SteeredVariable& variable : steered_variables) variable.other_callers.clear();
  return result;
}

[[gnu::visibility("default")]] char* getenv(const char* name) noexcept {
  char* value = real_getenv(name);
  for (SteeredVariable& variable : steered_variables) {
    if (equal(variable.name, name)) return steer_variable(variable, value, __builtin_return_address(0));
  }
  return value;
}

}  // extern "C"
}  // namespace detshim

// The C library takes RTLD_NEXT and RTLD_DEFAULT to be relative to the return address. Only a jump keeps
// that, and only assembly makes the jump certain in every build type.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  endbr64
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call detshim_route_dlsym
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  jmp *%rax
  .cfi_endproc
  .size dlsym, .-dlsym
  .popsection
)");
