// Small libraries that play the neighbours of a preload. The build picks one with a macro.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

extern "C" {

#ifdef FAKE_RUNTIME
// A CUDA runtime: it finds the driver the way the real ones do.
struct Dim {
  unsigned x, y, z;
};
int cudaLaunchKernel(void* kernel, Dim grid, Dim, void** parameters, std::size_t, void* stream) {
  std::printf("runtime %d\n", FAKE_RUNTIME);
  if (std::getenv("FAKE_PRIVATE_ROUTE")) return 0;
  using Resolve = int (*)(const char*, void**, int, long, void*);
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuGetProcAddress_v2");
  reinterpret_cast<Resolve>(function)("cuGetProcAddress", &function, 12000, 0, nullptr);
  reinterpret_cast<Resolve>(function)("cuLaunchKernel", &function, 4000, 0, nullptr);
  using Launch = int (*)(void*, unsigned, int, int, int, int, int, int, void*, void**, void**);
  return reinterpret_cast<Launch>(function)(kernel, grid.x, 1, 1, 1, 1, 1, 0, stream, parameters, nullptr);
}

#elif defined(FAKE_RUNTIME_USER)
struct Dim {
  unsigned x, y, z;
};
int cudaLaunchKernel(void*, Dim, Dim, void**, std::size_t, void*);
#ifdef FAKE_LINKED
const char* linked_setting() { return std::getenv(FAKE_LINKED); }
#endif
int enter(void* kernel, void** parameters) {
  return -cudaLaunchKernel(kernel, {1, 1, 1}, {1, 1, 1}, parameters, 0, nullptr);
}

#elif defined(FAKE_DRIVER_USER)
int cuDevicePrimaryCtxRetain(void**, int);
int enter() {
  void* context = nullptr;
  return -cuDevicePrimaryCtxRetain(&context, 0);
}

#elif defined(FAKE_CUDNN_BACK)
int cudnnSetPoolingNdDescriptor(void*, int mode) { return std::printf("pooling mode %d\n", mode) < 0; }

#elif defined(FAKE_CUDNN)
// Like libcudnn.so.9, a front that looks its own functions up in another library.
int cudnnSetPoolingNdDescriptor(void* pooling, int mode) {
  void* back = dlsym(dlopen("libcudnn_ops.so.9", RTLD_LAZY), "cudnnSetPoolingNdDescriptor");
  return reinterpret_cast<int (*)(void*, int)>(back)(pooling, mode);
}
// An entry point that is not hooked and uses one that is.
int enter() { return -cudnnSetPoolingNdDescriptor(nullptr, 0); }

#elif defined(FAKE_XLA) || defined(FAKE_READER)
#ifdef FAKE_XLA
#define FAKE_READER "XLA_FLAGS"
const char* known_flag() { return FAKE_XLA; }
#endif
int enter() {
  const char* flags = std::getenv(FAKE_READER);
  return std::printf("[%s]\n", flags ? flags : "unset") < 0;
}

#elif defined(FAKE_NEXT)
// Each copy asks for the one after it.
int chained() {
  const auto next = reinterpret_cast<int (*)()>(dlsym(RTLD_NEXT, "chained"));
  return FAKE_NEXT + (next && next != &chained ? next() : 0);
}
int enter() {
  std::printf("chain %d, default %d\n", chained(),
              dlsym(RTLD_DEFAULT, "chained") == reinterpret_cast<void*>(&chained));
  return 0;
}

#elif defined(FAKE_ALLOCATOR)
// Like jemalloc, it reads the environment and looks symbols up inside its first malloc, and cannot nest.
void* malloc(std::size_t bytes) noexcept {
  static void* (*real)(std::size_t) = nullptr;
  static bool starting = false;
  if (starting) std::abort();
  if (!real) {
    starting = true;
    if (!std::getenv("LD_PRELOAD")) std::abort();
    real = reinterpret_cast<void* (*)(std::size_t)>(dlsym(RTLD_NEXT, "malloc"));
    starting = false;
  }
  return real(bytes);
}

#elif defined(FAKE_DLSYM_HOOK)
// Another tool's dlsym hook.
void* dlsym(void* handle, const char* symbol) noexcept {
  std::printf("other hook: %s\n", symbol);
  return reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"))(handle, symbol);
}
#endif

}  // extern "C"
