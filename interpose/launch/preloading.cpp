#include "interpose/launch/preloading.h"

#include "base/formatted.h"
#include "formats/settings.h"
#include "interpose/launch/contexts.h"
#include "interpose/launch/waiting.h"
#include "rewrite/analysis/ordering.h"

namespace detshim {
namespace {

bool waits(const std::string& symbol, const Examination& examination) {
  return std::ranges::any_of(examination.ptx(), [&symbol](const std::string& text) {
    const ptx::Module module(text);
    const ptx::Item* item = module.find(symbol);
    return item && item->body && std::ranges::count(ptx::waits_in(ptx::Code(*item->body)), true) > 0;
  });
}

}  // namespace

const CodeCache& code_cache() {
  static const auto* cache = new CodeCache(settings().cache_folder);
  return *cache;
}

void load_ahead_of(CUfunction handle, const Kernel& kernel, const Examination& examination,
                   RewrittenBeside rewritten_beside) {
  // A signature's kernel is a framework's, which has hundreds of neighbours and waits only for its own
  // blocks.
  if (kernel.match.signature || !examination.finding || !examination.finding->may_wait) return;
  std::vector<std::string> others = examination.flagged();
  std::erase(others, kernel.symbol);
  if (others.empty() || !waits(kernel.symbol, examination)) return;
  const RelaxedCapture relaxed;
  CUmodule module = module_of(handle, kernel);
  for (const std::string& symbol : others) {
    CUfunction function = nullptr;
    if (driver().ModuleGetFunction(&function, module, symbol.c_str()) != CUDA_SUCCESS) continue;
    if (const auto rewritten = rewritten_beside(function, examination))
      in_context(nullptr, [&](DeviceContext& context) {
        rewritten->load(context, function, code_cache(), before_load);
      });
  }
}

void before_load() {
  if (may_hold_waiting_work() && !is_any_capturing() && !wait_for_gpu()) {
    throw Declined(formatted(
        "its rewritten variant cannot be loaded while the GPU is busy, and work that may be waiting for this "
        "launch did not end in {} s; launch it once beforehand",
        kPatience.count()));
  }
}

}  // namespace detshim
