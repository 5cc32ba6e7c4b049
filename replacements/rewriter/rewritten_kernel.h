// A kernel whose float atomics are swapped for exact sums: its code, and what a launch of it needs.
#pragma once

#include <map>
#include <mutex>
#include <span>

#include "kernel_db/declined.h"
#include "kernel_db/ptx/address_guess.h"
#include "replacements/rewriter/code_cache.h"
#include "replacements/rewriter/emit.h"
#include "replacements/rewriter/job.h"
#include "replacements/runtime/device_context.h"

namespace detshim::rewriter {

inline constexpr std::string_view kFoldName = "detshim_fold";

// One launch of the original.
struct Request {
  CUfunction function;  // never a CUkernel
  const CUlaunchConfig& config;
  std::span<const void* const> parameters;
  bool in_graph;
};

// The two launches that stand in for it. The first has the original's shape, but for `blocks`.
struct Substitute {
  CUfunction function = nullptr;
  unsigned blocks = 0;  // along x
  unsigned shared_bytes = 0;
  std::vector<Word> extra{};
  std::vector<void*> parameters{};  // the last is `extra`
  CUfunction fold = nullptr;
  unsigned fold_blocks = 0;
  FoldParams fold_params{};
};

class RewrittenKernel {
 public:
  RewrittenKernel(const ptx::Module& module, const ptx::Deferral& plan);

  [[nodiscard]] const std::string& ptx() const { return code_.ptx; }

  // Compiles and loads it at the first call in a context, which must be current. Its failures are
  // reported under `number`, which is not 0. Throws Declined.
  [[nodiscard]] Substitute substitute(DeviceContext& context, const Request& request, const CodeCache& cache,
                                      unsigned number) const;

 private:
  struct Array {
    std::size_t bytes;  // 0: all the dynamic shared memory
    DType type;
  };
  struct Loaded {
    CUfunction function = nullptr;
    std::size_t most_shared_bytes = 0;
    unsigned warps_in_multiprocessor = 0;
    std::string failure{};
  };
  using Place = std::pair<std::size_t, std::size_t>;  // a parameter, and an offset in it

  const Loaded& loaded_in(const DeviceContext& context, CUfunction original, bool is_grouped,
                          const CodeCache& cache) const;
  [[nodiscard]] Loaded load(const DeviceContext& context, CUfunction original, bool is_grouped,
                            const CodeCache& cache) const;
  [[nodiscard]] std::optional<Grouping> grouping_for(const Request& request, const Pool& pool,
                                                     const Job& job) const;
  void check_pointers(const Request& request) const;

  Emitted code_;
  std::optional<ptx::AddressGuess> guess_;  // if it has a grouped form
  std::string name_;
  std::string target_;
  std::vector<Array> arrays_;
  std::vector<std::string> variables_;
  std::vector<Place> updated_;
  std::vector<Place> independent_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<unsigned long long, bool>, Loaded> loaded_;  // by context and form
};

}  // namespace detshim::rewriter
