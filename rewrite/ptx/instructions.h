// Writes a kernel's body with its changed instructions. emit.cpp declares the registers that they use.
#pragma once

#include <string>

#include "rewrite/analysis/deferral.h"

namespace detshim::rewriter {

// `metered` is `plain`, and fills a Meter too. `sliced` is the thread of slicing.cuh's kernel, and the last
// three are the parts of grouping.cuh's. These four end by a branch to $detshim_thread_ends.
enum class Variant : std::uint8_t { metered, plain, sliced, grouped, until_add, prefetch };

std::string body_of(const ptx::Deferral& plan, Variant variant, unsigned vector_log2, bool tests_windows);

// Sends what the add at line `index` holds in the grouped variant to the accumulator table.
std::string let_go_of(const ptx::Deferral& plan, int index);

// The stem of that add's registers.
std::string held_by(int index);

// The length of the extra parameter, which is loaded into %detshim_word registers.
std::size_t extra_words(const ptx::Deferral& plan);

}  // namespace detshim::rewriter
