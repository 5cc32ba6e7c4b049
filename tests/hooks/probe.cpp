// A program that uses the fake libraries, as its command line says: each word is a step, and the words that
// the step takes follow it.
#include <cuda.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <barrier>
#include <bit>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <string_view>
#include <thread>

#include "interpose/binding/hooks.h"
#include "tests/hooks/fake_driver.h"

namespace {

template <class... Args>
int call(void* function, Args... args) {
  return reinterpret_cast<int (*)(Args...)>(function)(args...);
}

void* open(const std::string& name, int flags = 0) {
  void* library = dlopen(name.c_str(), RTLD_LAZY | flags);
  if (!library) std::exit(std::printf("%s\n", dlerror()));
  return library;
}

class Probe {
 public:
  explicit Probe(char** words) : words_(words) {}

  void run() {
    const std::map<std::string_view, std::function<void()>> steps{
        {"route", [&] { route_ = word(); }},
        {"version", [&] { version_ = std::stoi(word()); }},
        {"stream", [&] { stream_ = std::stoul(word(), nullptr, 0); }},
        {"attribute", [&] { attribute_.id = static_cast<CUlaunchAttributeID>(std::stoi(word())); }},
        {"name", [&] { kernel_.symbol = word(); }},
        {"cukernel", [&] { kernel_.is_cukernel = true; }},
        {"other-layout", [&] { kernel_.parameter_sizes[0] = 4; }},
        {"rows", [&] { values_[0] = std::stol(word()); }},
        {"width", [&] { values_[1] = std::stol(word()); }},
        {"extra", [&] { extra_bytes_ = std::stoul(word()); }},
        {"call", [&] { std::printf("status %d\n", call_driver(word())); }},
        {"call-back",
         [&] {
           call(find(word()), stream_, +[] { std::puts("called back"), std::fflush(stdout); }, nullptr, 0);
         }},
        {"instantiate", [&] { call(find("cuGraphInstantiateWithFlags"), &executable_, graph_, 0); }},
        {"run-graph", [&] { call(find("cuGraphLaunch"), executable_, stream_); }},
        {"show-graph", [&] { show_graph(); }},
        {"fail", [&] { call(find("fake_failure"), std::stoi(word())); }},
        {"load", [&] { load(word()); }},
        {"upload", [&] { copy(true, word()); }},
        {"download", [&] { copy(false, word()); }},
        {"upload-address", [&] { copy(true, own_address()); }},
        {"download-address", [&] { copy(false, own_address()); }},
        {"owner", [&] { print_owner(find(word())); }},
        {"other-handle",
         [&] {
           call(find("cuLaunchKernel"), &others_.emplace_back(kernel_), 1, 1, 1, 1, 1, 1, 0, stream_,
                parameters().data(), nullptr);
         }},
        {"kill", [&] { raise(SIGKILL); }},
        {"shell", [&] { std::system(word()); }},  // NOLINT(*-command-processor)
        {"threads", [&] { launch_from_threads(); }},
        {"enter", [&] { call(dlsym(open(word()), "enter"), &kernel_, parameters().data()); }},
        {"enter-and-close", [&] { enter_and_close(open(word())); }},
        {"global", [&] { open(word(), RTLD_GLOBAL); }},
        {"deepbind", [&] { call(dlsym(open(word(), RTLD_DEEPBIND), "enter")); }},
        {"pool",
         [&] {
           call(dlsym(open("libcudnn.so.9"), "cudnnSetPoolingNdDescriptor"), nullptr, std::stoi(word()));
         }},
        {"setenv", [&] { putenv(word()); }},
        {"look-up", [&] { look_up(word()); }},
        {"fork", [&] { fork() == 0 ? std::exit(0) : static_cast<void>(wait(nullptr)); }},
        {"fork-in-loader", [&] { fork_while_the_loader_is_locked(); }},
        {"exec", [&] { execv(*words_, words_); }},
        {"close-driver", [&] { close_driver(); }},
    };
    while (*words_) {
      steps.at(word())();
      std::fflush(stdout);
    }
  }

 private:
  char* word() { return *words_++; }

  std::array<void*, 6> parameters() {
    std::array<void*, 6> addresses{};
    for (std::size_t i = 0; i < addresses.size(); ++i) addresses[i] = &values_[i];
    return addresses;
  }

  void* find(const std::string& symbol) {
    if (!driver_) driver_ = open("libcuda.so.1");
    if (route_ == "export") return exported(symbol);
    const auto hook = std::ranges::find(detshim::kHooks, symbol, &detshim::HookInfo::symbol);
    if (route_ == "dlsym" || hook == detshim::kHooks.end()) return dlsym(driver_, symbol.c_str());
    void* function = nullptr;
    call(dlsym(driver_, route_.c_str()), std::string(hook->base_name).c_str(), &function,
         version_ ? version_ : hook->first_version, hook->is_per_thread() ? 2L : 1L, nullptr);
    return function;
  }

  // The export that a linked program would call. The hook would hand out a wrapper instead.
  static void* exported(const std::string& symbol) {
    const auto unhooked = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
    return unhooked(RTLD_DEFAULT, symbol.c_str());
  }

  int call_driver(const std::string& symbol) {
    void* function = find(symbol);
    if (symbol.find("Node") != std::string::npos) return set_node(symbol, function);
    if (!symbol.starts_with("cuLaunch")) {
      void* context = nullptr;
      return call(function, &context, nullptr, nullptr, nullptr, nullptr);
    }
    auto addresses = parameters();
    std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, values_.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                               &extra_bytes_, CU_LAUNCH_PARAM_END};
    void** listed = extra_bytes_ ? nullptr : addresses.data();
    void** packed = extra_bytes_ ? extra.data() : nullptr;
    if (!symbol.starts_with("cuLaunchKernelEx"))
      return call(function, &kernel_, 1, 1, 1, 1, 1, 1, 0, stream_, listed, packed);
    const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, std::bit_cast<CUstream>(stream_), &attribute_, 1};
    return call(function, &config, &kernel_, listed, packed);
  }

  // A node that is added comes after the last, and the other calls are about the last.
  int set_node(const std::string& symbol, void* function) {
    auto addresses = parameters();
    CUgraphNodeParams general{};
    general.kernel = {reinterpret_cast<CUfunction>(&kernel_),
                      1,
                      1,
                      1,
                      1,
                      1,
                      1,
                      0,
                      addresses.data(),
                      nullptr,
                      nullptr,
                      nullptr};
    void* description =
        symbol.find("Kernel") == std::string::npos ? static_cast<void*>(&general) : &general.kernel;
    if (!graph_) call(find("cuGraphCreate"), &graph_);
    void* last = node_;
    const std::size_t count = last ? 1 : 0;
    CUlaunchAttributeValue value{.cooperative = 1};
    if (symbol.starts_with("cuGraphAddNode_v"))
      return call(function, &node_, graph_, &last, nullptr, count, description);
    if (symbol.starts_with("cuGraphAdd")) return call(function, &node_, graph_, &last, count, description);
    if (symbol.starts_with("cuGraphExec")) return call(function, executable_, node_, description);
    if (symbol.ends_with("Enabled")) return call(function, executable_, node_, 0);
    if (symbol.ends_with("Attribute")) return call(function, node_, attribute_.id, &value);
    return call(function, node_, description);
  }

  void show_graph() {
    std::size_t count = 0;
    call(find("cuGraphGetNodes"), graph_, nullptr, &count);
    std::vector<void*> nodes(count);
    call(find("cuGraphGetNodes"), graph_, nodes.data(), &count);
    std::printf("graph shows:");
    for (void* node : nodes) {
      CUDA_KERNEL_NODE_PARAMS_v2 read{};
      call(find("cuGraphKernelNodeGetParams_v2"), node, &read);
      CUgraphNodeParams general{};
      call(find("cuGraphNodeGetParams"), node, &general);
      if (general.kernel.func != read.func) std::printf(" (two answers)");
      std::printf(" %s(%ld)", reinterpret_cast<FakeKernel*>(read.func)->symbol,
                  *static_cast<long*>(read.kernelParams[1]));
    }
    std::puts("");
  }

  // The fake copies nothing, so a download's result is what its buffer held.
  void copy(bool is_upload, const std::string& bytes) {
    call(find(is_upload ? "cuMemcpyHtoDAsync_v2" : "cuMemcpyDtoHAsync_v2"),
         is_upload ? nullptr : bytes.data(), is_upload ? bytes.data() : nullptr, bytes.size(), stream_);
  }

  std::string own_address() {
    const auto bytes = std::bit_cast<std::array<char, sizeof(void*)>>(this);
    return {bytes.data(), bytes.size()};
  }

  // Loads a file from memory that is then wiped.
  void load(const char* path) {
    std::ifstream file(path, std::ios::binary);
    std::string image(std::istreambuf_iterator<char>(file), {});
    call(find("cuModuleLoadData"), &kernel_.module, image.c_str());
    explicit_bzero(image.data(), image.size());
  }

  void launch_from_threads() {
    void* launch = find("cuLaunchKernel");
    std::array<std::jthread, 8> threads;
    for (auto& thread : threads) {
      thread = std::jthread([&] {
        // Enough handles to make the cache grow while it is being read.
        std::vector<FakeKernel> kernels(500, kernel_);
        for (FakeKernel& kernel : kernels)
          call(launch, &kernel, 1, 1, 1, 1, 1, 1, 0, &kernels, parameters().data(), nullptr);
      });
    }
  }

  void enter_and_close(void* library) {
    call(dlsym(library, "enter"), &kernel_, parameters().data());
    dlclose(library);
  }

  static void print_owner(const void* function) {
    Dl_info info{};
    std::puts(dladdr(function, &info) ? basename(info.dli_fname) : "none");
  }

  static void look_up(const char* symbol) {
    const bool found = dlsym(RTLD_DEFAULT, symbol) != nullptr;
    std::printf("found %d, error %d\n", found, dlerror() != nullptr);
  }

  // As when a data loader forks while another thread unwinds an exception.
  static void fork_while_the_loader_is_locked() {
    std::barrier<> meet(2);
    const auto hold = [](dl_phdr_info*, std::size_t, void* barrier) {
      for (int time = 0; time < 2; ++time) static_cast<std::barrier<>*>(barrier)->arrive_and_wait();
      return 1;
    };
    const std::jthread holder([&] { dl_iterate_phdr(hold, &meet); });
    meet.arrive_and_wait();
    if (fork() == 0) {
      alarm(10);
      std::exit(0);
    }
    meet.arrive_and_wait();
    int status = 0;
    wait(&status);
    std::printf("child %d\n", status);
  }

  void close_driver() {
    while (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
      dlclose(driver_);
      dlclose(driver_);
    }
  }

  char** words_;
  void* driver_ = nullptr;
  void* graph_ = nullptr;
  void* node_ = nullptr;
  void* executable_ = nullptr;
  std::string route_ = "dlsym";  // or "export", or the name of a form of cuGetProcAddress
  int version_ = 0;
  std::uintptr_t stream_ = 0;
  CUlaunchAttribute attribute_{};
  FakeKernel kernel_{kSegmentSumSymbol, {8, 8, 8, 8, 8, 8}};
  // Rows, width, segments and three pointers. A sum this wide takes two launches and a little scratch.
  std::array<long, 6> values_{8, 65536, 10, 0x1000, 0x2000, 0x3000};
  std::list<FakeKernel> others_;
  std::size_t extra_bytes_ = 0;
};

}  // namespace

int main(int, char** argv) { Probe(argv + 1).run(); }
