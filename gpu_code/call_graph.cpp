#include "gpu_code/call_graph.h"

#include <algorithm>

namespace detshim {

void visit_kernels(Functions functions, const KernelVisitor& visit) {
  const bool has_flagged_helper = std::ranges::any_of(functions, [](const auto& entry) {
    return !entry.second.is_kernel && entry.second.finding.verdict != Verdict::clean;
  });
  std::multimap<std::string_view, std::string_view> callers;
  std::vector<std::string_view> changed;
  for (auto& [name, function] : functions) {
    if (has_flagged_helper && function.calls_through_pointer) function.finding.worsen(kIndirectCall);
    for (const std::string_view callee : function.callees) callers.emplace(callee, name);
    if (function.finding.verdict != Verdict::clean || function.finding.may_wait) changed.push_back(name);
  }
  while (!changed.empty()) {
    const std::string_view name = changed.back();
    changed.pop_back();
    const Finding finding = functions[name].finding;
    for (auto [edge, end] = callers.equal_range(name); edge != end; ++edge) {
      Finding& callers_finding = functions[edge->second].finding;
      if (finding.verdict > callers_finding.verdict || (finding.may_wait && !callers_finding.may_wait))
        changed.push_back(edge->second);
      callers_finding.worsen(finding);
    }
  }
  for (auto& [name, function] : functions) {
    if (function.is_kernel)
      visit({name, std::move(function.parameter_sizes), function.finding, function.code});
  }
}

}  // namespace detshim
