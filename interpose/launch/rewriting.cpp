#include "interpose/launch/rewriting.h"

#include <map>
#include <mutex>

#include "base/formatted.h"
#include "base/lasting.h"
#include "base/names.h"
#include "formats/settings.h"
#include "interpose/launch/nvidias_code.h"
#include "interpose/launch/preloading.h"
#include "rewrite/analysis/planner.h"
#include "rewrite/ptx/emit.h"
#include "rewrite/sass/clearance.h"
#include "rewrite/sass/patcher.h"
#include "runtime/driver.h"

namespace detshim {
namespace {

using Rewritten = std::shared_ptr<const rewriter::RewrittenKernel>;

// One for each code, so that what it has loaded serves every handle.
template <class Emit>
Rewritten carry_out(const ptx::Deferral& plan, const Kernel& kernel, const Emit& emit) {
  if (!std::ranges::equal(plan.kernel.parameters(), kernel.sizes, {}, &ptx::Variable::bytes))
    throw Declined("its code does not fit its parameters");
  if (plan.changes.empty()) return nullptr;
  const auto rewritten = std::make_shared<const rewriter::RewrittenKernel>(emit(settings().verify), plan);
  auto& [mutex, known] =
      immortal<std::pair<std::mutex, std::map<decltype(rewritten->identity()), Rewritten>>>();
  const std::scoped_lock lock(mutex);
  return known.try_emplace(rewritten->identity(), rewritten).first->second;
}

// A verdict serves GPUs of several models, so each that could run the code must be cleared.
void check_clearance(const sass::Generation& generation) {
  using Obstacles = std::vector<std::pair<int, std::string>>;
  static const auto* obstacles = [] {
    int count = 0;
    check(driver().DeviceGetCount(&count), "count the GPUs");
    Obstacles found;
    for (CUdevice device = 0; device < count; ++device) {
      std::array<char, 256> model{};
      check(driver().DeviceGetName(model.data(), model.size(), device), "get a GPU's name");
      const int gpu = architecture_of(device);
      found.emplace_back(gpu, sass::Clearance(model.data(), gpu, driver_identity()).obstacle(code_cache()));
    }
    return new Obstacles(found);
  }();
  for (const auto& [gpu, obstacle] : *obstacles) {
    if (generation.runs_on(gpu) && !obstacle.empty()) throw Declined(obstacle);
  }
}

Rewritten patch(const Kernel& kernel, const Examination& examination, ptx::Scope scope) {
  const std::string cubin = examination.cubin();
  if (cubin.empty()) throw Declined("its machine code is not at hand");
  if (holds_nvidias_library(examination.library_path))
    throw Declined("it may belong to one of NVIDIA's libraries, which are linked into its file");
  const sass::Patcher patcher(cubin, kernel.symbol, scope);
  if (!patcher.plan().changes.empty()) check_clearance(patcher.generation());
  return carry_out(patcher.plan(), kernel, [&](bool is_verified) { return patcher.emit(is_verified); });
}

}  // namespace

Rewritten rewrite(const Kernel& kernel, const Examination& examination, ptx::Scope scope) {
  if (family_of(kernel.symbol).starts_with("nccl")) throw Declined("NCCL's kernels wait on other GPUs");
  if (is_nvidias_kernel(kernel.symbol, examination.library, examination.library_path))
    throw Declined("the code of NVIDIA's libraries may not be changed");
  for (const std::string& text : examination.ptx()) {
    const ptx::Module module(text);
    if (const ptx::Item* item = module.find(kernel.symbol); !item || !item->body) continue;
    const ptx::Deferral plan = ptx::plan_deferral(module, kernel.symbol, scope);
    return carry_out(plan, kernel,
                     [&](bool is_verified) { return rewriter::emit(module, plan, is_verified); });
  }
  // PTX might get further, so the message says how to come by it.
  const char* lack = examination.is_from_library
                         ? "it was built without PTX for this GPU"
                         : "its PTX is not at hand; clear any compiler cache that holds it";
  if (settings().disables(kPatching)) throw Declined(lack);
  try {
    return patch(kernel, examination, scope);
  } catch (const Declined& declined) {
    throw Declined(formatted("{} ({})", declined.what(), lack));
  }
}

}  // namespace detshim
