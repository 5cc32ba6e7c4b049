// Connects the folders that may not include each other.
#include "interpose/inspect/launches.h"
#include "interpose/launch/failures.h"
#include "interpose/launch/observers.h"
#include "interpose/report/summary.h"

namespace detshim {
namespace {

[[gnu::destructor]] void at_exit() noexcept {
  print_summary([] { report_failures(); });
}

}  // namespace

constinit const Observers kObservers{inspect::on_launch, inspect::on_node};

}  // namespace detshim
