// A kernel whose float atomics are swapped for exact sums: its code, and what a launch of it needs.
#pragma once

#include <map>
#include <mutex>
#include <span>

#include "base/declined.h"
#include "rewrite/accumulate/table.h"
#include "rewrite/analysis/address_guess.h"
#include "rewrite/launch/compiler.h"
#include "rewrite/launch/shared_layout.h"
#include "rewrite/launch/windows.h"
#include "runtime/plan.h"
#include "runtime/queue.h"

namespace detshim::rewriter {

inline constexpr std::string_view kFlushName = "detshim_flush";

// A load waits for all that the GPU is running. This comes just before one, and may throw Declined.
using BeforeLoad = void (*)();

// One launch of the original.
struct Request {
  const Launch& launch;
  bool is_function;  // and not a CUkernel
  std::span<const void* const> parameters;
  unsigned number;  // under which its failures are reported; never 0
  const CodeCache& cache;
  BeforeLoad before_load;
};

class RewrittenKernel {
 public:
  RewrittenKernel(Emitted code, const ptx::Deferral& plan);

  // Its code has its variables by number alone.
  [[nodiscard]] auto identity() const { return std::tie(code_.tested.plain, variables_); }

  // Compiles and loads it, unless `context`, which must be current, has it. Throws Declined.
  void load(const DeviceContext& context, CUfunction original, const CodeCache& cache,
            BeforeLoad before) const;

  // Itself, loaded likewise, and then the flush kernel. The plan refers to `request`.
  [[nodiscard]] Plan plan(const Request& request) const;

  // Enough for all that its launches so far could reach, or 0 if that is not known.
  [[nodiscard]] std::size_t scratch_wanted() const { return scratch_wanted_.load(); }

  // From now on it declines every launch.
  void give_up() const { has_given_up_.store(true); }

 private:
  // Any but the first may have no function.
  struct InContext {
    Variants<Loaded> tested{};
    Variants<Loaded> untested{};
    Loaded metered{};
    Loaded sliced{};
    std::string failure{};
  };

  // What follows the rewritten kernel.
  struct Sequel {
    FlushParams flush;
    CUfunction sliced = nullptr;  // if it can be redone
    std::vector<Word> extra{};    // that kernel's last parameter
  };

  [[nodiscard]] std::string sliced_name() const;
  [[nodiscard]] std::optional<std::size_t> pages_in(const Windows::Ranges& windows,
                                                    const Memory& memory) const;
  const InContext& loaded_in(const DeviceContext& context, CUfunction original, bool with_untested,
                             const CodeCache& cache, BeforeLoad before) const;
  [[nodiscard]] std::optional<Grouping> grouping_for(const Request& request, const Table& table,
                                                     const Job& job) const;
  [[nodiscard]] std::vector<Span> variables_of(CUfunction original) const;
  Sequel launch(Queue& queue, const Request& request, const Meter* meter) const;
  void enqueue(Queue& queue, const Request& request, const Meter* meter) const;
  Survey survey(Queue& queue, const Request& request) const;

  Emitted code_;
  Survey blank_survey_{};  // only under verification
  std::vector<Source> written_;
  std::optional<ptx::AddressGuess> guess_;  // if it has a grouped variant
  std::size_t narrowest_sum_;
  bool is_scatter_;
  Windows windows_;
  std::vector<SharedLayout::Array> arrays_;
  std::vector<std::string> variables_;
  mutable std::atomic<bool> has_given_up_{false};
  mutable std::atomic<std::size_t> scratch_wanted_{0};
  mutable std::mutex mutex_;
  mutable std::map<std::pair<unsigned long long, Traits>, InContext> loaded_;  // by context
};

}  // namespace detshim::rewriter
