#include "interpose/launch/verdicts.h"

#include <fmt/ranges.h>

#include <map>
#include <mutex>

#include "base/formatted.h"
#include "base/lasting.h"
#include "interpose/launch/failures.h"
#include "interpose/launch/images.h"
#include "interpose/launch/observers.h"
#include "interpose/launch/preloading.h"
#include "interpose/launch/rewriting.h"
#include "interpose/launch/waiting.h"
#include "interpose/launch/xla_kernels.h"
#include "interpose/report/log.h"
#include "interpose/report/startup.h"
#include "kernel_db/releases.h"
#include "runtime/driver.h"
#include "runtime/functions.h"

namespace detshim {
namespace {

Entry vouched_by_signature(const Kernel& kernel) {
  return kernel.entry_for(Outcome::vouched, kernel.match.signature->description);
}

Entry judge_by_signature(const Kernel& kernel) {
  const Signature& signature = *kernel.match.signature;
  if (kernel.match.remedy == Remedy::pass || (signature.harmless && settings().leaves_alone(signature.id)))
    return vouched_by_signature(kernel);
  if (settings().disables(signature.id)) return kernel.entry_for(Outcome::disabled, "");
  if (kernel.match.remedy == Remedy::report) return kernel.entry_for(Outcome::not_fixed, kernel.match.reason);
  if (settings().mode == Mode::audit) return kernel.entry_for(Outcome::fixable, "fix mode redirects it");
  return kernel.entry_for(Outcome::redirected, "");
}

Entry judge_by_code(Kernel& kernel, const Examination& examination) {
  if (!examination.finding) return kernel.entry_for(Outcome::unexamined, examination.failure);
  const auto [verdict, reason, may_wait] = *examination.finding;
  constexpr std::array kByVerdict{Outcome::clean, Outcome::suspect, Outcome::not_fixed};
  const Outcome found = kByVerdict[static_cast<std::size_t>(verdict)];
  const ptx::Scope scope = kernel.match.signature          ? ptx::Scope::vouched
                           : is_xla_scatter(kernel.symbol) ? ptx::Scope::scatter
                                                           : ptx::Scope::unknown;
  const bool is_scatter = scope == ptx::Scope::scatter;
  if (verdict == Verdict::clean && !is_scatter) return kernel.entry_for(found, reason);
  if (settings().disables(kRewriting)) return kernel.entry_for(found, reason);
  try {
    const auto rewritten = rewrite(kernel, examination, scope);
    if (!rewritten) return kernel.entry_for(found, reason);
    if (settings().mode == Mode::audit) return kernel.entry_for(Outcome::fixable, "fix mode rewrites it");
    kernel.rewritten = rewritten;
    return kernel.entry_for(Outcome::rewritten, "");
  } catch (const std::runtime_error& error) {
    if (is_scatter)
      return kernel.entry_for(Outcome::not_fixed,
                              formatted("it cannot be rewritten: {}; use DETSHIM_XLA=flag", error.what()));
    return kernel.entry_for(found, verdict == Verdict::suspect
                                       ? reason
                                       : formatted("{}, and cannot be rewritten: {}", reason, error.what()));
  }
}

void give_counters(Kernel& kernel, const Entry& entry) {
  kernel.redirects = entry.outcome == Outcome::redirected || kernel.rewritten;
  kernel.is_inspected = is_inspecting();
  if (kernel.rewritten) kernel.number = number_for_failures(kernel.symbol, *kernel.rewritten);
  kernel.counter = kernel.vouched_counter = &tally(entry);
  if (!kernel.match.signature && (is_left(entry.outcome) || kernel.rewritten)) {
    kernel.vouched_counter =
        &tally({Outcome::vouched, "cudnn", "inside a call that cuDNN marks as deterministic", kernel.symbol,
                kernel.library});
  }
  Entry node = entry;
  node.is_graph_node = true;
  kernel.node_counter = &tally(node);
}

// One object for each verdict, layout and rewritten code, however many handles and reloads it has.
const Kernel* intern(Kernel kernel, const Entry& entry) {
  struct Known {
    std::mutex mutex;
    std::map<std::tuple<Entry, std::vector<std::size_t>, std::vector<std::size_t>, bool, bool, const void*>,
             Kernel>
        kernels;
  };
  auto& known = immortal<Known>();
  const std::scoped_lock lock(known.mutex);
  const auto [found, is_new] =
      known.kernels.try_emplace({entry, kernel.sizes, kernel.offsets, kernel.is_function,
                                 kernel.trial != nullptr, kernel.rewritten.get()});
  if (!is_new) return &found->second;
  give_counters(kernel, entry);
  found->second = std::move(kernel);
  return &found->second;
}

Kernel described(CUfunction handle, KernelSymbol name) {
  Kernel kernel;
  kernel.symbol = name.symbol;
  kernel.is_function = name.is_function;
  ParameterLayout layout = layout_of(handle, name.is_function);
  kernel.offsets = std::move(layout.offsets);
  kernel.sizes = std::move(layout.sizes);
  kernel.match = start_up().match(demangle(kernel.symbol), kernel.sizes);
  return kernel;
}

bool needs_code(const Kernel& kernel) {
  const Signature* signature = kernel.match.signature;
  return !signature || (kernel.match.remedy == Remedy::rewrite && !settings().disables(signature->id));
}

bool is_unlisted_pass(const Kernel& kernel, const Examination& examination) {
  return kernel.match.signature && kernel.match.remedy == Remedy::pass &&
         is_unlisted(*kernel.match.signature, examination.library_path);
}

std::shared_ptr<const rewriter::RewrittenKernel> rewritten_beside(CUfunction function,
                                                                  const Examination& examination) {
  const KernelSymbol name = name_of(function);
  if (name.symbol.empty()) return nullptr;
  Kernel kernel = described(function, name);
  if (needs_code(kernel)) judge_by_code(kernel, examination.beside(kernel.symbol));
  return kernel.rewritten;
}

const Kernel* judge(CUfunction handle, KernelSymbol name, int architecture) {
  const Stopwatch watch;
  Kernel fresh = described(handle, name);
  Examination examination = examine(handle, name.is_function, fresh.symbol, architecture, needs_code(fresh));
  if (is_unlisted_pass(fresh, examination)) {
    examination = examine(handle, name.is_function, fresh.symbol, architecture, true);
    // A float atomic may be a new one.
    if (!examination.finding || examination.finding->verdict == Verdict::nondeterministic) fresh.match = {};
  }
  fresh.library = examination.library;
  if (!examination.is_from_library) count_unsteered_xla(fresh.symbol);
  const Entry entry = needs_code(fresh) ? judge_by_code(fresh, examination) : judge_by_signature(fresh);
  if (entry.outcome == Outcome::redirected && is_unlisted(*fresh.match.signature, examination.library_path))
    fresh.trial = std::make_shared<Trial>();
  const bool may_wait = entry.outcome == Outcome::clean
                            ? examination.finding && examination.finding->may_wait
                            : entry.outcome != Outcome::redirected && !fresh.rewritten;
  const Kernel* kernel = intern(std::move(fresh), entry);
  if (settings().mode != Mode::audit)
    best_effort([&] { load_ahead_of(handle, *kernel, examination, rewritten_beside); });
  if (may_wait) note_waiting_work();
  if (settings().log == LogLevel::debug) {
    log(LogLevel::debug, formatted("{:.2f} ms: kernel [{}] sizes [{}] in {}: {}", watch.milliseconds(),
                                   names_of(entry.outcome).key, fmt::join(kernel->sizes, ", "),
                                   kernel->library, demangle(kernel->symbol)));
  }
  return kernel;
}

}  // namespace

const Kernel* identify(CUfunction handle, int architecture) {
  const KernelSymbol name = name_of(handle);
  if (name.symbol.empty()) return nullptr;
  // Any unload drops all handles, but not the verdicts of the images that stay.
  const auto kept = kept_verdict(handle, name.is_function, std::string(name.symbol), architecture);
  const Kernel* kernel = kept ? kept->load() : nullptr;
  if (!kernel) kernel = judge(handle, name, architecture);
  if (kept) kept->store(kernel);
  return kernel;
}

const Kernel* identify_by_code(CUfunction handle, int architecture) {
  Kernel fresh = described(handle, name_of(handle));
  fresh.match = {};
  const Examination examination = examine(handle, fresh.is_function, fresh.symbol, architecture, true);
  fresh.library = examination.library;
  const Entry entry = judge_by_code(fresh, examination);
  return intern(std::move(fresh), entry);
}

}  // namespace detshim
