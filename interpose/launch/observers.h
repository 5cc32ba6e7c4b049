// What other folders hear of launches. hooks/ defines kObservers, so that this folder need not know them.
#pragma once

#include <functional>

#include "formats/settings.h"
#include "interpose/launch/kernel.h"

namespace detshim {

struct Observers {
  // Only under `check` and `hunt`. `run` makes the launch, with its remedy if it has one.
  CUresult (*on_launch)(const Launch& launch, const Kernel& kernel, const std::function<CUresult()>& run);
  void (*on_node)(const Kernel& kernel);
};

extern const Observers kObservers;

inline bool is_checking() { return settings().inspection.kind == Inspection::Kind::check; }
inline bool is_hunting() { return settings().inspection.kind == Inspection::Kind::hunt; }
inline bool is_inspecting() { return is_checking() || is_hunting(); }

}  // namespace detshim
