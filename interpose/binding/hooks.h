// The hook table as data.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "interpose/binding/hook_table.h"

namespace detshim {

enum class Api : std::uint8_t { driver, runtime, cudnn, cublas, cusparse, compiler, tensorflow };

struct HookInfo {
  constexpr HookInfo(const char* name, Api its_api, int version)
      : symbol(name),
        api(its_api),
        base_name(name),
        first_version(is_per_thread() ? std::max(version, 7000) : version) {
    if (is_per_thread()) base_name.remove_suffix(std::string_view("_ptsz").size());
    if (base_name.substr(base_name.size() - 3, 2) == "_v") base_name.remove_suffix(3);
  }

  [[nodiscard]] constexpr bool is_per_thread() const {
    return std::string_view(symbol).ends_with("_ptsz") || std::string_view(symbol).ends_with("_ptds");
  }

  const char* symbol;
  Api api;
  std::string_view base_name;  // for cuGetProcAddress
  int first_version;
};

#define DETSHIM_INFO(symbol, api, version, handler) HookInfo(#symbol, Api::api, version),
inline constexpr std::array kHooks{DETSHIM_HOOKS(DETSHIM_INFO)};
#undef DETSHIM_INFO

// A row of kHooks.
using HookId = std::size_t;

consteval HookId id_of(std::string_view symbol) {
  HookId id = 0;
  while (kHooks.at(id).symbol != symbol) ++id;
  return id;
}

}  // namespace detshim
