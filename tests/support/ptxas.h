// Checks a rewritten kernel with the toolkit's assembler, which needs no GPU.
#pragma once

#include <boost/test/unit_test.hpp>

#include "rewrite/ptx/emit.h"
#include "tests/support/process.h"

namespace detshim::test {

inline void check_variants_compile(const ptx::Module& module, const ptx::Deferral& plan,
                                   const std::string& options = "") {
  const rewriter::Emitted emitted = rewriter::emit(module, plan, true);
  const TemporaryFolder folder;
  for (const std::string& form : {emitted.tested.plain, emitted.tested.grouped, emitted.untested.plain,
                                  emitted.untested.grouped, emitted.metered, emitted.sliced}) {
    if (form.empty()) continue;
    const std::string path = folder.write("k.ptx", form);
    const Output output =
        run(quoted(DETSHIM_PTXAS) + " " + options + " -arch=sm_90 -o " + path + ".cubin " + path);
    BOOST_TEST((output.status == 0 && output.err.empty()), emitted.name << ": " << output.err);
  }
}

}  // namespace detshim::test
