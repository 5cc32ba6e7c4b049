// Edits the text of PTX, and fetches the code of injected.cu.
#pragma once

#include <map>
#include <string>

#include "gpu_code/ptx_module.h"

namespace detshim::rewriter {

// Changes to a text, by where they start in it: the length to take out, and what to put in.
using Edits = std::map<const char*, std::pair<std::size_t, std::string>>;

std::string edited(ptx::Text text, const Edits& edits);

// Without line information, which refers to files and strings that are left behind.
std::string copy_of(const ptx::Item& item);

const ptx::Module& injected();

// The body of a function of injected.cu, with `parts` in place of the statements that name them. Its
// registers and labels are local to the braces. Throws Declined if there is no such function.
std::string pasted(const std::string& function, const std::map<std::string, std::string>& parts = {});

}  // namespace detshim::rewriter
