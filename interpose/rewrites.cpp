#include "interpose/rewrites.h"

#include <fmt/format.h>

#include "common/settings.h"
#include "interpose/contexts.h"

namespace detshim {
namespace {

struct Families {
  std::mutex mutex;
  std::vector<std::string> names;
};

Families& families() {
  static auto* all = new Families;
  return *all;
}

}  // namespace

unsigned number_for_failures(const std::string& symbol) {
  const std::scoped_lock lock(families().mutex);
  families().names.push_back(family_of(symbol));
  return static_cast<unsigned>(families().names.size());
}

void report_failure(unsigned kernel, rewriter::Failure failure) {
  constexpr std::array kReasons{
      "its sums did not fit in scratch, so some went through atomics; nothing was lost. Raise "
      "DETSHIM_SCRATCH",
      "it added doubles beyond 2^980, whose sum may overflow in one order and not in another",
      "it made more than 2^31 assignments, too many to put in order"};
  std::unique_lock lock(families().mutex);
  const std::string family = families().names.at(kernel - 1);
  lock.unlock();
  tally(Outcome::not_fixed, family, kReasons.at(static_cast<std::size_t>(failure))).add();
}

rewriter::Substitute substitute_for(const Launch& launch, const Kernel& kernel, DeviceContext& context,
                                    bool in_graph) {
  static const auto* cache = new rewriter::CodeCache(settings().cache_folder);
  try {
    CUfunction function = launch.handle;
    if (!kernel.is_function)
      check(driver().KernelGetFunction(&function, reinterpret_cast<CUkernel>(launch.handle)),
            "load its original");
    const auto parameters = parameter_addresses(launch, kernel);
    return kernel.rewritten->substitute(context, {function, launch.config, parameters, in_graph}, *cache,
                                        kernel.number);
  } catch (const DriverError& error) {
    throw Declined(error.what());
  }
}

void launch_rewritten(const Launch& launch, const Kernel& kernel) {
  report_failures();
  enqueue(launch.config.hStream, [&](Queue& queue) {
    rewriter::Substitute substitute = substitute_for(launch, kernel, queue.context(), queue.is_capturing());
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
}

}  // namespace detshim
