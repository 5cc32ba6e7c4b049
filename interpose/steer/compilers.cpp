// Asks run-time compilers for line information. It changes no code, and leaves the PTX in the cubin, where
// the rewriter finds it even after a trip through the program's own cache.
#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "formats/settings.h"
#include "interpose/binding/define.h"

namespace detshim::compilers {
namespace {

template <class Call>
CUresult with_line_info(CUjitInputType type, unsigned count, CUjit_option* options, void** values,
                        const Call& call) {
  if (type != CU_JIT_INPUT_PTX || settings().leaves_alone(kRewriting) || (count > 0 && (!options || !values)))
    return call(count, options, values);
  std::vector all_options(options, options + count);
  std::vector all_values(values, values + count);
  if (std::ranges::count(all_options, CU_JIT_GENERATE_LINE_INFO) == 0) {
    all_options.push_back(CU_JIT_GENERATE_LINE_INFO);
    all_values.push_back(reinterpret_cast<void*>(1));
  }
  const CUresult status =
      call(static_cast<unsigned>(all_options.size()), all_options.data(), all_values.data());
  // Some values are results.
  for (unsigned i = 0; i < count; ++i) {
    if (values[i] != all_values[i]) values[i] = all_values[i];
  }
  return status;
}

}  // namespace

int on_options(int (*real)(void*, int, const char* const*), void* program, int count,
               const char* const* options) {
  if (count < 0 || (count > 0 && !options) || settings().leaves_alone(kRewriting))
    return real(program, count, options);
  std::vector all(options, options + count);
  const auto has_it = [](const char* option) {
    constexpr std::array<std::string_view, 5> kWithPtx{"-lineinfo", "--generate-line-info", "-G",
                                                       "--device-debug", "-g"};
    return option && std::ranges::count(kWithPtx, option) > 0;
  };
  if (std::ranges::none_of(all, has_it)) all.push_back("-lineinfo");
  return real(program, static_cast<int>(all.size()), all.data());
}

CUresult on_link_data(CUresult (*real)(void*, CUjitInputType, void*, std::size_t, const char*, unsigned,
                                       CUjit_option*, void**),
                      void* state, CUjitInputType type, void* data, std::size_t size, const char* name,
                      unsigned count, CUjit_option* options, void** values) {
  return with_line_info(type, count, options, values,
                        [&](auto... all) { return real(state, type, data, size, name, all...); });
}

CUresult on_link_file(CUresult (*real)(void*, CUjitInputType, const char*, unsigned, CUjit_option*, void**),
                      void* state, CUjitInputType type, const char* path, unsigned count,
                      CUjit_option* options, void** values) {
  return with_line_info(type, count, options, values,
                        [&](auto... all) { return real(state, type, path, all...); });
}

DETSHIM_COMPILER_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim::compilers
