// Attention's forward pass for one query, on Hopper. Blocks share the keys out, and their parts are merged in
// order.
#pragma once

#include "replacements/primitives/attention_grad.h"

namespace detshim::attention_decoding {

// It writes `output`, and `log_sums` if that has data. It takes no lengths and no band.
using attention_grad::Job;

// Whether there is a kernel for its sizes and strides. Pointers count only by their alignment.
bool can_decode(const Job& job);

std::int64_t bytes_for_parts(const Job& job);

void decode(Queue& queue, const Job& job);

// The rest is shared with the kernels. Each of these numbers changes results.

inline constexpr int kHeadsInBlock = 8;
inline constexpr int kKeysInStep = 16;
inline constexpr int kWarpsInBlock = 4;
inline constexpr int kWidest = 128;
inline constexpr int kPartsInTurn = 8;  // a merging block has as many turns side by side

// One head's softmax over some of the keys.
struct Part {
  float greatest;  // of the scores
  float total;     // of their exponentials, over the greatest's
  float sums[kWidest];
};

struct Params {
  Job job;
  int tiles;  // of heads, in a group
  int parts;
  int keys_in_part;
};

}  // namespace detshim::attention_decoding
