// usage: generated_probe FIRST END
// Runs the generated programs with these seeds, and prints a hash of all the memory of each. With WITHOUT_PTX
// set, it loads their machine code alone.
#include <fmt/format.h>

#include <bit>
#include <list>
#include <span>

#include "tests/generated/generator.h"
#include "tests/support/atomic_kernels.h"
#include "tests/support/graphs.h"

namespace detshim::test {
namespace {

using Launching = Generated::Launching;

class Program {
 public:
  explicit Program(unsigned seed)
      : kernel_(seed),
        module_(load_image(std::getenv("WITHOUT_PTX") ? kernel_.cubin() : kernel_.ptx())),
        function_(function_in(module_, kernel_.name())) {
    if (kernel_.is_in_one_allocation) ok(cudaMalloc(&owned_.emplace_back(), kRoom));
    place_arrays();
    int blocks = kernel_.blocks;
    if (kernel_.observer == Generated::Observer::grid_barrier) {
      int multiprocessors = 0;
      ok(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
      DETSHIM_CU(cuOccupancyMaxActiveBlocksPerMultiprocessor)(&blocks, function_, Generated::kThreads,
                                                              kSharedBytes);
      blocks *= multiprocessors;
    }
    for (std::size_t i = 0; i < pointers_.size(); ++i) parameters_[i] = static_cast<void*>(&pointers_[i]);
    parameters_.back() = &values_;
    node_ = {function_,
             static_cast<unsigned>(blocks),
             1,
             1,
             Generated::kThreads,
             1,
             1,
             kSharedBytes,
             parameters_.data(),
             nullptr,
             nullptr,
             nullptr};
    ok(cudaDeviceSynchronize());
  }

  ~Program() {
    for (void* memory : owned_) cudaFree(memory);
    call_driver("cuModuleUnload", module_);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  void run() {
    static const std::array streams{new_stream(), new_stream()};
    // Sixteen-bit sums are exact up to 256.
    const int launches = size_of(kernel_.type) == 2 ? 2 : 40;
    const auto launch = [this](CUstream stream) {
      DETSHIM_CU(cuLaunchKernel)(function_, node_.gridDimX, 1, 1, node_.blockDimX, 1, 1, kSharedBytes, stream,
                                 parameters_.data(), nullptr);
    };
    if (kernel_.launching == Launching::once) return launch(streams[0]);
    for (int i = 0; i < launches && kernel_.launching == Launching::two_streams; ++i) launch(streams[i % 2]);
    if (kernel_.launching == Launching::two_streams) return;

    CUgraph graph = captured(streams[0], [&] { launch(streams[0]); });
    if (kernel_.launching == Launching::node_then_copy) {
      CUgraphNode found = nodes_in(graph).at(0);
      CUgraphNode copy = nullptr;
      ok(cudaGraphAddMemcpyNode1D(&copy, graph, &found, 1, copy_, pointers_[0], kCopiedBytes,
                                  cudaMemcpyDefault));
    }
    std::vector<CUgraphExec> executables{
        instantiate(kernel_.launching == Launching::children ? twice_over(graph) : graph)};
    if (kernel_.launching == Launching::clones) executables.push_back(instantiate(clone_of(graph)));
    if (kernel_.launching == Launching::instances) executables.push_back(instantiate(graph));
    const int times = kernel_.launching == Launching::children ? launches / 2
                      : executables.size() == 2                ? launches
                                                               : 1;
    for (int i = 0; i < times; ++i)
      ok(cudaGraphLaunch(executables[i % executables.size()], streams[i % executables.size()]));
    for (CUgraphExec executable : executables) ok(cudaGraphExecDestroy(executable));
  }

  [[nodiscard]] std::uint64_t hash() const {
    ok(cudaDeviceSynchronize());
    std::uint64_t hash = 0;
    for (const std::span<char> array : results_) {
      std::string bytes(array.size(), '\0');
      ok(cudaMemcpy(bytes.data(), array.data(), bytes.size(), cudaMemcpyDefault));
      hash = hash * 31 + std::hash<std::string>()(bytes);
    }
    return hash;
  }

 private:
  static constexpr std::size_t kRoom = 256 << 20;
  static constexpr std::size_t kCopiedBytes = 32;
  static constexpr unsigned kSharedBytes = 16 * 3 * sizeof(double);

  template <class T>
  char* upload(const std::vector<T>& values, bool is_result, void* at = nullptr) {
    const std::size_t bytes = values.size() * sizeof(T);
    if (!at && kernel_.is_in_one_allocation) {
      at = static_cast<char*>(owned_.front()) + std::exchange(used_, used_ + (bytes + 511) / 512 * 512);
    } else if (!at) {
      ok(cudaMalloc(&owned_.emplace_back(), bytes));
      at = owned_.back();
    }
    ok(cudaMemcpy(at, values.data(), bytes, cudaMemcpyDefault));
    if (is_result) results_.emplace_back(static_cast<char*>(at), bytes);
    return static_cast<char*>(at);
  }

  void place_arrays() {
    auto& [out, view, table, ids, data, counts, seen, flags] = pointers_;
    std::vector<int> each_id(values_);
    for (int i = 0; i < values_; ++i) each_id[i] = kernel_.id_of(i);
    ids = upload(each_id, false);
    with_real(kernel_.type, [&, &out = out, &view = view, &data = data]<class T>(T) {
      std::vector<T> start(kernel_.elements(), T(0.0F));
      for (int slot = 0; slot < kernel_.slots() && kernel_.fields > kernel_.width(); ++slot)
        start[Generated::kMargin + (slot + 1) * kernel_.fields - 1] = T(1.0F);
      CUdeviceptr named = 0;
      if (kernel_.is_in_variable()) DETSHIM_CU(cuModuleGetGlobal)(&named, nullptr, module_, "named");
      out = upload(start, true, std::bit_cast<void*>(named)) + Generated::kMargin * sizeof(T);
      view = out + kernel_.view_shift() * static_cast<int>(sizeof(T));
      const std::array addends{T(1.0F), T(2.0F)};
      std::vector<T> each(values_);
      for (int i = 0; i < values_; ++i) each[i] = addends[i * 0x9e3779b1U >> 31];
      data = upload(each, false);
    });
    table = upload(std::vector(2, out), false);
    counts = upload(std::vector<unsigned>(kernel_.slots() + values_), true);
    seen = upload(std::vector<std::uint64_t>(kernel_.slots()), true);
    flags = upload(std::vector<unsigned>{0, 2}, true);
    copy_ = upload(std::vector<char>(kCopiedBytes), true);
  }

  Generated kernel_;
  CUmodule module_;
  CUfunction function_;
  int values_ = kernel_.values();
  std::list<void*> owned_;
  std::size_t used_ = 0;
  std::vector<std::span<char>> results_;
  std::array<char*, 8> pointers_{};
  char* copy_ = nullptr;
  std::array<void*, 9> parameters_{};
  CUDA_KERNEL_NODE_PARAMS node_{};
};

}  // namespace
}  // namespace detshim::test

int main(int, char** words) {
  using namespace detshim::test;
  if (!has_sm_90()) return 77;
  for (unsigned seed = std::stoul(words[1]); seed < std::stoul(words[2]); ++seed) {
    Program program(seed);
    program.run();
    fmt::print("{} {:016x}\n", seed, program.hash());
    std::fflush(stdout);
  }
}
