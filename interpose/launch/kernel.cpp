#include "interpose/launch/kernel.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/names.h"
#include "runtime/driver.h"
#include "runtime/functions.h"

namespace detshim {

constinit HandleCache<const Kernel> kernels_by_handle;
constinit HandleCache<const Kernel> fallbacks_by_handle;
constinit HandleCache<Tally> counters_by_handle;

void forget_handles() {
  kernels_by_handle.clear();
  fallbacks_by_handle.clear();
  counters_by_handle.clear();
}

void Kernel::count_as(Outcome outcome, std::string_view reason, bool is_graph_node) const {
  Entry entry = entry_for(outcome, reason);
  entry.is_graph_node = is_graph_node;
  tally(std::move(entry)).add();
}

Entry Kernel::entry_for(Outcome outcome, std::string_view reason) const {
  const Signature* signature = match.signature;
  Entry entry{outcome, signature ? signature->id : family_of(symbol), std::string(reason), symbol, library};
  if (signature && outcome > Outcome::fixable) {
    entry.detail = formatted("{} ({}): {}", family_of(symbol), signature->description, reason);
  }
  if (outcome > Outcome::fixable && is_cudnn_attention(symbol))
    entry.detail += "; in PyTorch, avoid cuDNN's attention with torch.backends.cuda.enable_cudnn_sdp(False)";
  return entry;
}

CUmodule module_of(CUfunction handle, const Kernel& kernel) {
  CUmodule module = nullptr;
  check(driver().FuncGetModule(&module, function_of(handle, kernel.is_function)), "find a kernel's module");
  return module;
}

bool is_current(CUfunction handle, const Kernel& kernel) {
  return symbol_of(handle, kernel.is_function) == kernel.symbol;
}

}  // namespace detshim
