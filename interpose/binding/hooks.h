// The hook table as data, and the wrappers that stand in for real functions.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "interpose/binding/hook_table.h"

namespace detshim {

enum class Api : std::uint8_t { driver, runtime, cudnn, cublas, cusparse, compiler, tensorflow };

struct HookInfo {
  const char* symbol;
  Api api;
  std::string_view base_name;
  int first_version;

  [[nodiscard]] constexpr bool is_per_thread() const {
    return std::string_view(symbol).ends_with("_ptsz") || std::string_view(symbol).ends_with("_ptds");
  }
};

#define DETSHIM_INFO(symbol, api, base, version, handler) HookInfo{#symbol, Api::api, base, version},
inline constexpr std::array kHooks{DETSHIM_HOOKS(DETSHIM_INFO)};
#undef DETSHIM_INFO

// A row of kHooks.
using HookId = std::size_t;

// A function that runs the hook's handler on `real`, to be handed out in its place.
void* wrap(HookId hook, void* real);

}  // namespace detshim
