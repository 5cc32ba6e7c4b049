// The driver's functions, looked up by name as frameworks do, so that a program also starts without a driver.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace detshim::test {

inline void* driver_function(const char* symbol) { return dlsym(dlopen("libcuda.so.1", RTLD_LAZY), symbol); }

template <class... Args>
CUresult call_driver(const char* symbol, Args... args) {
  return reinterpret_cast<CUresult (*)(Args...)>(driver_function(symbol))(args...);
}

template <class... Args>
auto checked(CUresult (*)(Args...), const char* symbol) {
  return [symbol, function = reinterpret_cast<CUresult (*)(Args...)>(driver_function(symbol))](Args... args) {
    if (const CUresult status = function(args...))
      throw std::runtime_error(std::string(symbol) + " failed with " + std::to_string(status));
  };
}

// cuda.h's macros pick the function's version, and the function is only named for its type.
#define DETSHIM_TEXT_OF(word) #word
#define DETSHIM_CU(function) checked(decltype(&function){}, DETSHIM_TEXT_OF(function))

}  // namespace detshim::test
