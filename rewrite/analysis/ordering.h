// How a kernel's threads put their work in order, among themselves and with the world outside.
#pragma once

#include "gpu_code/ptx_code.h"

namespace detshim::ptx {

bool is_barrier(const Line& line);

// Whether it tells other blocks, kernels or GPUs that the earlier writes are there.
bool publishes(const Line& line);

// What can run after one of `updates`, in its own thread or in one of its block that it has told.
Flags later_than(const Code& code, const Flags& updates);

// What can run from the start, and from each barrier, up to the next. Lines of one phase can race.
std::vector<Flags> phases_of(const Code& code);

// Of the lines `later` than some updates, those that another block or kernel, or the host, could take to mean
// that the updates are done.
Flags signals_in(const Code& code, const Flags& later, const Flags& used_names);

// The lines of loops that may wait for another block or kernel, or for the host.
Flags waits_in(const Code& code);

// The accesses to the driver's own words, with which a cooperative launch makes its barrier.
Flags grid_barrier_in(const Code& code);

}  // namespace detshim::ptx
