// A kernel whose float atomics are swapped for exact sums: its code, and what a launch of it needs.
#pragma once

#include <map>
#include <mutex>
#include <span>

#include "base/declined.h"
#include "rewrite/accumulate/table.h"
#include "rewrite/analysis/address_guess.h"
#include "rewrite/ptx/compiler.h"
#include "rewrite/ptx/windows.h"
#include "runtime/device_context.h"

namespace detshim::rewriter {

inline constexpr std::string_view kFoldName = "detshim_fold";

// One launch of the original.
struct Request {
  CUfunction function;  // never a CUkernel
  const CUlaunchConfig& config;
  std::span<const void* const> parameters;
  Word stamp;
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
  // A load waits for all that the GPU is running. This comes just before one, and may throw Declined.
  using BeforeLoad = void (*)();

  RewrittenKernel(const ptx::Module& module, const ptx::Deferral& plan);

  [[nodiscard]] const std::string& ptx() const { return code_.tested.plain; }

  // Compiles and loads it, unless `context`, which must be current, has it. Throws Declined.
  void load(const DeviceContext& context, CUfunction original, const CodeCache& cache,
            BeforeLoad before) const;

  // Loads it likewise. Its failures are reported under `number`, which is not 0. Throws Declined.
  [[nodiscard]] Substitute substitute(DeviceContext& context, const Request& request, const CodeCache& cache,
                                      BeforeLoad before, unsigned number) const;

  // From now on it declines every launch.
  void give_up() const { has_given_up_.store(true); }

 private:
  struct Array {
    std::size_t bytes;  // 0: all the dynamic shared memory
    DType type;
  };
  // Any but the first may have no function.
  struct InContext {
    Forms<Loaded> tested{};
    Forms<Loaded> untested{};
    std::string failure{};
  };

  const InContext& loaded_in(const DeviceContext& context, CUfunction original, bool with_untested,
                             const CodeCache& cache, BeforeLoad before) const;
  [[nodiscard]] std::optional<Grouping> grouping_for(const Request& request, const Pool& pool,
                                                     const Job& job) const;
  [[nodiscard]] std::vector<Span> variables_of(CUfunction original) const;

  Emitted code_;
  std::optional<ptx::AddressGuess> guess_;  // if it has a grouped form
  Windows windows_;
  std::vector<Array> arrays_;
  std::vector<std::string> variables_;
  mutable std::atomic<bool> has_given_up_{false};
  mutable std::mutex mutex_;
  mutable std::map<std::pair<unsigned long long, Traits>, InContext> loaded_;  // by context
};

}  // namespace detshim::rewriter
