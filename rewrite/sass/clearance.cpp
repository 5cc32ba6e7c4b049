#include "rewrite/sass/clearance.h"

#include "base/formatted.h"
#include "rewrite/sass/generation.h"

namespace detshim::sass {

Clearance::Clearance(std::string model, int architecture, std::string_view driver)
    : model_(std::move(model)),
      architecture_(architecture),
      key_(formatted("the patcher's self-test\n{}\n{}\n{}\n{}\n", DETSHIM_VERSION, model_, architecture,
                     driver)) {}

std::string Clearance::obstacle(const CodeCache& cache) const {
  const std::optional<std::string> found = outcome(cache);
  if (found == kPassed) return "";
  if (found)
    return formatted("the patcher's self-test failed on {}: {} ({} tries again)", model_, *found,
                     kSelfTestCommand);
  const auto is_proven = [this](const Generation& generation) {
    return generation.architecture == architecture_ && !generation.needs_self_test;
  };
  if (std::ranges::any_of(kGenerations, is_proven)) return "";
  return formatted("the patcher needs a self-test on {}: run {}", model_, kSelfTestCommand);
}

}  // namespace detshim::sass
