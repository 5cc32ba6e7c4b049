// A libcuda.so.1 that runs no kernel and prints what it is asked to do. It does not include cuda.h, whose
// macros would rename its functions.
//
//   FAKE_FAIL=name   that function fails, or is missing from cuGetProcAddress if the name ends in "?"
//   FAKE_FAIL_AT=n   the nth call through a function from cuGetProcAddress fails, and says so
//   FAKE_QUIET=1     nothing is printed
//   FAKE_MEMORY=n    the GPU has n bytes, and not 64 MiB
//   FAKE_VERSION=n   the driver's version
//   FAKE_GPUS=n      the number of GPUs, which are sm_90, sm_80 and so on; contexts take them in turn
//   FAKE_NO_BINARY=1 no fatbin has code for the GPU
//   FAKE_STUCK=1     cuCtxSynchronize never returns
//   FAKE_NOISE=n     see cuMemcpyDtoH_v2
//   FAKE_TRIALS=n    the first n downloads of the patcher's self-test are right
#include "tests/hooks/fake_driver.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "cli/patch_trials.h"

namespace {

using Stream = std::uintptr_t;
constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kNoDevice = 100;
constexpr int kNoBinaryForGpu = 209;
constexpr int kInvalidHandle = 400;
constexpr int kNotReady = 600;
constexpr int kMultiprocessorCount = 16;
constexpr int kMajor = 75;
constexpr int kRegisters = 4;
constexpr int kPtxVersion = 5;
constexpr int kRelaxedCapture = 2;
constexpr unsigned kPerThreadFlag = 2;

thread_local int capture_mode = 0;
thread_local std::uintptr_t current_context = 0;
thread_local std::uintptr_t last_module = 0;
thread_local std::uintptr_t capture_end = 1;
// A thread's variable with a destructor would keep this library from being unloaded.
thread_local std::array<std::pair<void (*)(void*), void*>, 8> graph_objects{};
thread_local std::size_t graph_object_count = 0;
std::array<FakeKernel, 12> own_kernels{{{"detshim_zero", {16}},
                                        {"detshim_attention_parts"},
                                        {"detshim_attention_grad_f16_64_plain_shared"},
                                        {"detshim_sort_and_sum_f32_packed"},
                                        {"detshim_sort_by_counting"},
                                        {"detshim_page_hashes"},
                                        {"detshim_tree_sum_f32_f32_packed"},
                                        {"detshim_tree_walk_sum_f32"},
                                        {"detshim_scatter_tiles_f32"},
                                        {"detshim_scatter_buckets_f32"},
                                        {"detshim_marker", {4096}},
                                        {"detshim_flush", {72}}}};

// Relaxed, so that ThreadSanitizer does not take the driver to order its callers.
class Counter {
 public:
  std::uintptr_t next() { return count_.fetch_add(1, std::memory_order_relaxed) + 1; }
  std::uintptr_t last() const { return count_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uintptr_t> count_{0};
};

Counter contexts;
Counter resources;  // modules, events and memory
Counter captures;
Counter calls;
thread_local std::uintptr_t capture = captures.next();

long setting(const char* name, long otherwise) {
  const char* text = std::getenv(name);
  return text ? std::stol(text) : otherwise;
}

bool is_quiet() {
  static const bool quiet = setting("FAKE_QUIET", 0) != 0;
  return quiet;
}

int note(const std::string& line) { return !is_quiet() && std::printf("%s\n", line.c_str()) < 0; }

bool fails(const std::string& name) {
  const char* failing = std::getenv("FAKE_FAIL");
  return failing && name == failing;
}

// These calls invalidate a capture in progress, on any thread, unless the caller has relaxed its mode.
void unsafe_in_capture(const char* name) {
  if (capture_mode != kRelaxedCapture) note(std::string("unsafe in capture: ") + name);
}

int launch(const char* entry, const FakeKernel* kernel, Stream stream) {
  if (is_quiet()) return 0;
  if (!kernel) return kInvalidHandle;
  // Every context starts with this one.
  if (kernel == own_kernels.data()) return 0;
  if (fails(kernel->symbol)) return kOutOfMemory;
  std::printf("%s %s on %#zx\n", entry, kernel->symbol, stream);
  return 0;
}

int name_of(const char** name, const FakeKernel* kernel, bool as_cukernel) {
  if (kernel->is_cukernel != as_cukernel) return kInvalidHandle;
  *name = kernel->symbol;
  return 0;
}

int parameter(const FakeKernel* kernel, std::size_t index, std::size_t* offset, std::size_t* size,
              bool as_cukernel) {
  if (kernel->is_cukernel != as_cukernel || index >= kernel->parameter_sizes.size()) return kInvalidValue;
  *offset = 8 * index;
  *size = kernel->parameter_sizes[index];
  return 0;
}

int create_context(std::uintptr_t* context, const char* entry) {
  // Like the real driver, it leaves a mapping by this name.
  static const void* mapping =
      mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, memfd_create("/dev/nvidia-uvm", 0), 0);
  if (mapping == MAP_FAILED) return kOutOfMemory;
  *context = current_context = contexts.next();
  return note(entry);
}

// Functions that stand in for others, and fail when FAKE_FAIL_AT says. No function has more arguments.
using Word = std::uintptr_t;
std::vector<std::pair<std::string, void*>> guarded;

template <std::size_t kIndex, class... Words>
int guard(Words... words) {
  const auto& [name, function] = guarded[kIndex];
  if (std::cmp_not_equal(calls.next(), setting("FAKE_FAIL_AT", 0)))
    return reinterpret_cast<int (*)(Words...)>(function)(words...);
  note("failing " + name);
  std::fflush(stdout);
  return kOutOfMemory;
}

template <std::size_t... kIndex>
void* with_guard(const std::string& name, void* function, std::index_sequence<kIndex...>) {
  guarded.emplace_back(name, function);
  constexpr std::array kGuards{
      &guard<kIndex, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word>...};
  return reinterpret_cast<void*>(kGuards.at(guarded.size() - 1));
}

LaunchTaker launch_taker = nullptr;
std::vector<std::string> uploads;
thread_local unsigned* failure_words = nullptr;

}  // namespace

extern "C" {

void fake_take_launches_ex(LaunchTaker taker) { launch_taker = taker; }

struct Config {
  std::array<unsigned, 7> shape;
  Stream stream;
};

#define FAKE_LAUNCHES(suffix)                                                                                \
  int cuLaunchKernel##suffix(FakeKernel* kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                             unsigned, Stream stream) {                                                      \
    return launch(__func__, kernel, stream);                                                                 \
  }                                                                                                          \
  int cuLaunchCooperativeKernel##suffix(FakeKernel* kernel, unsigned, unsigned, unsigned, unsigned,          \
                                        unsigned, unsigned, unsigned, Stream stream) {                       \
    return launch(__func__, kernel, stream);                                                                 \
  }                                                                                                          \
  int cuLaunchKernelEx##suffix(const Config* config, FakeKernel* kernel, void** parameters) {                \
    if (launch_taker) return launch_taker(config->shape.data(), parameters), 0;                              \
    return launch(__func__, kernel, config->stream);                                                         \
  }
FAKE_LAUNCHES()
FAKE_LAUNCHES(_ptsz)

int cuDevicePrimaryCtxRetain(std::uintptr_t* context) { return create_context(context, __func__); }
int cuCtxCreate_v2(std::uintptr_t* context) { return create_context(context, __func__); }
int cuCtxCreate_v3(std::uintptr_t* context) { return create_context(context, __func__); }
int cuCtxCreate_v4(std::uintptr_t* context) { return create_context(context, __func__); }
int cuCtxCreate_v5(std::uintptr_t* context) { return create_context(context, __func__); }
int cuCtxDestroy_v2() { return note(__func__); }
int cuDevicePrimaryCtxRelease() { return note(__func__); }
int cuDevicePrimaryCtxRelease_v2() { return note(__func__); }
int cuDevicePrimaryCtxReset() { return note(__func__); }
int cuDevicePrimaryCtxReset_v2() { return note(__func__); }
int cuModuleUnload() { return note(__func__); }
int cuLibraryUnload() { return note(__func__); }

int cuCtxGetCurrent(std::uintptr_t* context) { return *context = current_context, 0; }
int cuStreamGetCtx(Stream, std::uintptr_t* context) {
  return *context = current_context ? current_context : contexts.last(), 0;
}
int cuCtxGetId(std::uintptr_t context, std::uintptr_t* id) {
  return *id = context ? context : current_context, 0;
}
int cuCtxSetCurrent(std::uintptr_t context) { return current_context = context, 0; }
int cuCtxPushCurrent() { return 0; }
int cuCtxPopCurrent() { return 0; }
int cuDevicePrimaryCtxGetState(int, unsigned*, int* active) { return *active = 0, 0; }
int cuGetErrorName(int, const char** name) { return *name = "FAKE_ERROR", 0; }

int cuFuncGetName(const char** name, FakeKernel* kernel) { return name_of(name, kernel, false); }
int cuKernelGetName(const char** name, FakeKernel* kernel) { return name_of(name, kernel, true); }
int cuFuncGetParamInfo(FakeKernel* kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
  return parameter(kernel, index, offset, size, false);
}
int cuKernelGetParamInfo(FakeKernel* kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
  return parameter(kernel, index, offset, size, true);
}

// A kernel that names no module is in the one that this thread loaded last.
int cuModuleLoadData(std::uintptr_t* module, const char* image) {
  unsafe_in_capture(__func__);
  if (setting("FAKE_NO_BINARY", 0) != 0 && std::strncmp(image, "\x50\xed\x55\xba", 4) == 0)
    return kNoBinaryForGpu;
  *module = last_module = resources.next();
  return fails(__func__) ? kOutOfMemory : 0;
}
int cuFuncGetModule(std::uintptr_t* module, const FakeKernel* kernel) {
  return *module = kernel->module ? kernel->module : last_module, 0;
}
int cuCtxGetDevice(int* device) {
  return *device = static_cast<int>((current_context + 1) % setting("FAKE_GPUS", 1)), 0;
}
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  if (attribute == kMultiprocessorCount) return *value = kFakeMultiprocessors, 0;
  return *value = attribute == kMajor ? 9 - device : 0, 0;
}
int cuDeviceGetName(char* name) { return std::sprintf(name, "Fake GPU") < 0; }
int cuMemcpyDtoHAsync() { return 0; }
int cuMemcpyHtoDAsync() { return 0; }
int cuMemcpyDtoHAsync_v2() { return 0; }
int cuMemcpyHtoDAsync_v2() { return 0; }
int cuMemcpyAsync() { return 0; }
int cuMemFree() { return 0; }
int cuMemGetInfo() { return kInvalidValue; }
int cuPointerGetAttribute() { return kInvalidValue; }
int cuPointerGetAttributes() { return 0; }
int cuCtxSynchronize() {
  while (setting("FAKE_STUCK", 0) != 0) pause();
  return 0;
}
int cuStreamWaitValue32() { return 0; }
int cuIpcGetMemHandle() { return 0; }

// More ways to wait.
int cuCtxSynchronize_v2() { return 0; }
int cuStreamQuery() { return 0; }
int cuEventSynchronize() { return 0; }
int cuEventElapsedTime() { return 0; }
int cuMemcpy() { return 0; }
int cuMemcpy2D_v2() { return 0; }
int cuMemFree_v2() { return 0; }
int cuLaunchHostFunc(Stream, void (*function)(void*), void* data) { return function(data), 0; }
int cuStreamAddCallback(Stream stream, void (*function)(Stream, int, void*), void* data) {
  return function(stream, 0, data), 0;
}
int cuStreamBeginCapture_v2() { return 0; }
int cuStreamEndCapture() { return 0; }
int cuStreamSynchronize() { return note(__func__); }
int cuModuleGetFunctionCount(unsigned* count) { return *count = own_kernels.size(), 0; }
int cuModuleEnumerateFunctions(FakeKernel** functions) {
  for (FakeKernel& kernel : own_kernels) *functions++ = &kernel;
  return 0;
}
int cuFuncLoad() { return 0; }
int cuTensorMapEncodeTiled() { return 0; }

int cuDriverGetVersion(int* version) {
  return *version = static_cast<int>(setting("FAKE_VERSION", 13000)), 0;
}
int cuDeviceGetCount(int* count) { return *count = static_cast<int>(setting("FAKE_GPUS", 1)), 0; }
int cuInit() { return setting("FAKE_GPUS", 1) > 0 ? 0 : kNoDevice; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }

namespace {

bool is_trial = false;

int download_trial(char* to) {
  using namespace detshim::cli;
  static std::optional<Workload> work;
  static std::size_t works = 0;
  static long downloads = 0;
  if (!work || work->before != uploads.back()) {
    work.emplace(kTrials.at(works / Workload::kSegments.size()),
                 Workload::kSegments[works % Workload::kSegments.size()]);
    ++works;
  }
  uploads.clear();
  std::ranges::copy(downloads++ < setting("FAKE_TRIALS", 0) ? work->after : work->before, to);
  return 0;
}

}  // namespace

// Its compiler accepts anything. Every function but a trial has the parameters of a segment sum.
int cuLinkCreate() { return 0; }
int cuLinkAddData() { return 0; }
int cuLinkComplete(void*, const char** cubin, std::size_t* size) { return *cubin = "cubin", *size = 5, 0; }
int cuLinkDestroy() { return 0; }
int cuModuleGetFunction(FakeKernel** function, std::uintptr_t module, const char* name) {
  static std::mutex mutex;
  static std::map<std::string, FakeKernel> kernels;
  const std::scoped_lock lock(mutex);
  const auto [found, is_new] = kernels.try_emplace(name);
  if (is_new) found->second = {found->first.c_str(), {8, 8, 8, 8, 8, 8}};
  if (is_new && std::strstr(name, "trial_")) {
    found->second.parameter_sizes = {8, 8, 8, 4, 4};
    found->second.module = module;
    is_trial = true;
  }
  if (is_new && found->first.starts_with("detshim_rewritten")) found->second.parameter_sizes.push_back(88);
  return *function = &found->second, 0;
}
int cuFuncGetAttribute(int* value, int attribute) {
  if (attribute == kRegisters) return *value = static_cast<int>(setting("FAKE_REGISTERS", 0)), 0;
  return *value = attribute == kPtxVersion ? 90 : 0, 0;
}
int cuFuncSetAttribute() { return 0; }
int cuMemHostGetDevicePointer() { return 0; }
int cuMemHostRegister(unsigned* memory) { return failure_words = memory, resources.next(), 0; }
int cuStreamCreate() { return 0; }
int cuStreamDestroy() { return 0; }

int cuKernelGetFunction() { return kInvalidValue; }
int cuModuleGetGlobal() { return kInvalidValue; }

int cuMemAlloc(std::uintptr_t* memory, std::size_t bytes) {
  if (std::cmp_greater(bytes, setting("FAKE_MEMORY", 64 << 20))) return kOutOfMemory;
  resources.next();
  *memory = 0x10000000;
  return note("cuMemAlloc " + std::to_string(bytes));
}

// For detshim doctor: a download is the segment sum of the first two uploads, off by FAKE_NOISE millionths
// more each time.
int cuMemAlloc_v2() { return 0; }
int cuMemcpyHtoD_v2(std::uintptr_t, const char* from, std::size_t bytes) {
  return uploads.emplace_back(from, bytes), 0;
}
int cuMemcpyDtoH_v2(float* to) {
  if (is_trial) return download_trial(reinterpret_cast<char*>(to));
  for (std::size_t row = 0; row < uploads.at(1).size() / sizeof(float); ++row) {
    std::int64_t id = 0;
    float value = 0;
    std::memcpy(&id, &uploads[0][row * sizeof(id)], sizeof(id));
    std::memcpy(&value, &uploads[1][row * sizeof(value)], sizeof(value));
    to[id] += value;
  }
  *to *= 1 + 1e-6F * static_cast<float>(setting("FAKE_NOISE", 0) * uploads.size());
  return 0;
}
int cuMemsetD8Async() { return 0; }

// An event holds the stream that it was last recorded on. There are few enough for each to have a slot.
int cuEventCreate(std::atomic<Stream>** event) {
  static std::array<std::atomic<Stream>, 1 << 16> events;
  return *event = &events[resources.next() % events.size()], 0;
}
int cuEventRecord(std::atomic<Stream>* event, Stream stream) {
  return event->store(stream, std::memory_order_relaxed), 0;
}
int cuEventQuery(const std::atomic<Stream>* event) {
  unsafe_in_capture(__func__);
  return event->load(std::memory_order_relaxed) == kStuckStream ? kNotReady : 0;
}

int cuStreamGetId(Stream stream, Stream* id) { return *id = stream, 0; }
int cuStreamGetCaptureInfo(Stream stream, int* status, std::uint64_t* id, void*, const Word** nodes, void*,
                           std::size_t* count) {
  if (nodes) *nodes = &capture_end, *count = 1;
  *status = stream == kCapturingStream;
  if (id) *id = capture;
  return 0;
}
int cuThreadExchangeStreamCaptureMode(int* mode) { return std::swap(*mode, capture_mode), 0; }
int cuUserObjectCreate(void*, void* object, void (*destructor)(void*)) {
  return graph_objects.at(graph_object_count++) = {destructor, object}, 0;
}
// Starts a branch that waits for nothing.
int cuStreamUpdateCaptureDependencies() { return ++capture_end, 0; }
int cuGraphRetainUserObject() { return note(__func__); }

// Destroys what this thread has captured.
int cuGraphDestroy() {
  for (const auto& [destructor, object] :
       std::span(graph_objects).first(std::exchange(graph_object_count, 0)))
    destructor(object);
  return capture = captures.next(), 0;
}

// Not part of a real driver. The first does what a flush kernel does when the first rewritten kernel has
// failed.
int fake_failure(int kind) { return failure_words[kind] = 1, 0; }
int fake_resources_made() { return static_cast<int>(resources.last()); }

int cuGetProcAddress_v2(const char* name, void** function, int version, std::uint64_t flags, int* status) {
  static const std::multimap<std::string, std::pair<int, const char*>> suffixes{
      {"cuGetProcAddress", {12000, "_v2"}},
      {"cuGraphAddKernelNode", {12000, "_v2"}},
      {"cuGraphKernelNodeSetParams", {12000, "_v2"}},
      {"cuGraphExecKernelNodeSetParams", {12000, "_v2"}},
      {"cuGraphAddNode", {12030, "_v2"}},
      {"cuGraphAddNode", {13040, "_v3"}},
      {"cuGraphNodeSetParams", {13040, "_v2"}},
      {"cuCtxCreate", {3020, "_v2"}},
      {"cuCtxCreate", {11040, "_v3"}},
      {"cuCtxCreate", {12050, "_v4"}},
      {"cuCtxCreate", {14000, "_v5"}},
      {"cuCtxDestroy", {4000, "_v2"}},
      {"cuDevicePrimaryCtxRelease", {11000, "_v2"}},
      {"cuDevicePrimaryCtxReset", {11000, "_v2"}}};
  std::string symbol = name;
  for (const auto& [base, abi] : suffixes) {
    if (base == name && abi.first <= version) symbol = base + abi.second;
  }
  if (flags == kPerThreadFlag && symbol.starts_with("cuLaunch")) symbol += "_ptsz";
  // dlvsym is not hooked, so this is the driver's own function.
  void* self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  *function = fails(symbol + "?") ? nullptr : dlvsym(self, symbol.c_str(), "libcuda.so.1");
  if (*function && setting("FAKE_FAIL_AT", 0) > 0)
    *function = with_guard(symbol, *function, std::make_index_sequence<100>());
  if (status) *status = *function ? 0 : 1;
  return 0;
}

int cuGetProcAddress(const char* name, void** function, int version, std::uint64_t flags) {
  return cuGetProcAddress_v2(name, function, version, flags, nullptr);
}

}  // extern "C"
