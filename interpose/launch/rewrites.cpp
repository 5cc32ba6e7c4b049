#include "interpose/launch/rewrites.h"

#include <fmt/format.h>

#include "formats/settings.h"
#include "interpose/launch/contexts.h"
#include "interpose/launch/preloading.h"
#include "rewrite/accumulate/launch_ids.h"

namespace detshim {
namespace {

struct Numbered {
  std::mutex mutex;
  std::vector<std::pair<std::string, const rewriter::RewrittenKernel*>> kernels;  // with their families
};

Numbered& numbered() {
  static auto* all = new Numbered;
  return *all;
}

}  // namespace

unsigned number_for_failures(const std::string& symbol, const rewriter::RewrittenKernel& rewritten) {
  const std::scoped_lock lock(numbered().mutex);
  numbered().kernels.emplace_back(family_of(symbol), &rewritten);
  return static_cast<unsigned>(numbered().kernels.size());
}

const rewriter::CodeCache& code_cache() {
  static const auto* cache = new rewriter::CodeCache(settings().cache_folder);
  return *cache;
}

void report_failure(unsigned kernel, rewriter::Failure failure) {
  using enum rewriter::Failure;
  constexpr std::array<const char*, rewriter::kFailures> kReasons{
      "its sums did not fit in scratch, so some went through atomics; nothing was lost. Raise "
      "DETSHIM_SCRATCH",
      "it added doubles beyond 2^980, whose sum may overflow in one order and not in another",
      "it made more than 2^31 assignments, too many to put in order",
      "it added to memory that another of its arguments may be a view of, so those adds went through atomics",
      "it read or overwrote sums that other threads may still have been adding to",
      "an atomic or an asynchronous copy in it came to a sum that had been put off, so its result is wrong"};
  std::unique_lock lock(numbered().mutex);
  const auto [family, rewritten] = numbered().kernels.at(kernel - 1);
  lock.unlock();
  // Looking for sums is slow, and the run is lost anyway.
  if (failure == race) rewritten->give_up();
  tally(Outcome::not_fixed, family, kReasons.at(static_cast<std::size_t>(failure))).add();
  if (failure == missed_sum) {
    stop(fmt::format(
        "the rewritten form of {} gave a wrong result, because it adds to memory that it also reaches with "
        "another atomic or an asynchronous copy. DETSHIM_DISABLE=rewrite runs it as it is",
        family));
  }
}

rewriter::Substitute substitute_for(const Launch& launch, const Kernel& kernel, DeviceContext& context,
                                    rewriter::Word stamp) {
  try {
    const auto parameters = parameter_addresses(launch, kernel);
    return kernel.rewritten->substitute(
        context, {function_of(launch.handle, kernel), launch.config, parameters, stamp}, code_cache(),
        before_load, kernel.number);
  } catch (const DriverError& error) {
    throw Declined(error.what());
  }
}

void launch_rewritten(const Launch& launch, const Kernel& kernel) {
  enqueue(launch.config.hStream, [&](Queue& queue) {
    const auto stamp =
        queue.makes_graph() ? *rewriter::hold_stamp() : rewriter::stamp_for(launch.config.hStream);
    rewriter::Substitute substitute = substitute_for(launch, kernel, queue.context(), stamp);
    // In plain stream order, so that the fold before it is done with its cached tags.
    std::vector<CUlaunchAttribute> attributes(launch.attributes().begin(), launch.attributes().end());
    std::erase_if(attributes, [](const CUlaunchAttribute& attribute) {
      return attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    });
    CUlaunchConfig config = launch.config;
    config.gridDimX = substitute.blocks;
    config.sharedMemBytes = substitute.shared_bytes;
    config.attrs = attributes.data();
    config.numAttrs = static_cast<unsigned>(attributes.size());
    try {
      check(driver().LaunchKernelEx(&config, substitute.function, substitute.parameters.data(), nullptr),
            "launch its rewritten form");
    } catch (const DriverError& error) {
      throw Declined(error.what());
    }
    queue.launch({"fold"}, substitute.fold_blocks, rewriter::kFoldThreads, substitute.fold_params);
  });
  // A launch can wait too, as under CUDA_LAUNCH_BLOCKING.
  report_failures();
}

}  // namespace detshim
