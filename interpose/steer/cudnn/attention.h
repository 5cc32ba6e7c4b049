// Makes the gradient of cuDNN's attention repeat, on Hopper. detshim's own kernel runs in place of each plan
// whose graph it can compute. Any other graph is given the shape for which cuDNN picks its deterministic
// kernels, which keep the gradient of every score in their workspace.
#pragma once

#include <span>
#include <string_view>

#include "interpose/steer/cudnn/library.h"
#include "interpose/steer/cudnn/records.h"

namespace detshim::cudnn {

// Whether that is so for the GPU at hand. It starts no driver.
bool fixes_attention();

// Gives a graph its operations, which have been recorded.
Status set_operations(SetAttribute real, Record& graph, std::span<const Descriptor> operations);

// A plan that is loaded from its JSON cannot be changed. XLA's asks for the deterministic kernels already.
void note_stored_plan(Record& plan, std::string_view json);

// What its plans need at least.
std::int64_t workspace_bytes(const SteeredAttention& attention);

Status run_attention(Execute real, Handle handle, const Record& plan, Descriptor pack);

}  // namespace detshim::cudnn
