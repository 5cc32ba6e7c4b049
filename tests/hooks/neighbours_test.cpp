// Living in someone else's process.
#include "interpose/binding/hooks.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

void check_beside_allocator(const std::string& allocator) {
  for (const std::string& list : {allocator + ":" DETSHIM_LIBRARY, DETSHIM_LIBRARY ":" + allocator}) {
    const std::string setting = "FAKE_QUIET=1 LD_PRELOAD=" + quoted(list);
    const Output output = probe(kContext + "threads fork enter libxla.so " + kRewritable + kLaunch, setting);
    CHECK_HAS(output.err, "redirected    4000");
    CHECK_HAS(output.err, "rewritten        1");
    CHECK_LACKS(output.err, "ld.so");
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(it_exports_its_hooks_without_versions_and_nothing_else) {
#define DETSHIM_NAME(symbol) #symbol,
  std::set<std::string> expected{DETSHIM_LIBC_HOOKS(DETSHIM_NAME) "detshim_ask"};
  for (const HookInfo& hook : kHooks) expected.insert(hook.symbol);
  BOOST_TEST(distinct_lines(run("nm -Dj --defined-only " + quoted(DETSHIM_LIBRARY)).out) == expected);
  // Hooking dlopen would lose the caller's RUNPATH.
  BOOST_TEST(!expected.contains("dlopen"));
}

BOOST_AUTO_TEST_CASE(it_needs_only_public_parts_of_libc) {
  const std::string headers = run("objdump -p " + quoted(DETSHIM_LIBRARY)).out;
  CHECK_HAS(headers, "libc.so.6");
  CHECK_LACKS(headers, "GLIBC_PRIVATE");
  for (const std::string& line : distinct_lines(headers)) {
    // Before glibc 2.34, libdl and libpthread were separate files.
    const bool is_libc =
        has(line, "libc.so") || has(line, "ld-linux") || has(line, "libdl.so") || has(line, "libpthread.so");
    if (has(line, "NEEDED")) BOOST_TEST(is_libc, line);
  }
}

// base/once.h says why.
BOOST_AUTO_TEST_CASE(it_does_not_use_call_once) {
  CHECK_LACKS(run("nm " + quoted(DETSHIM_LIBRARY)).out, "once_flag");
}

BOOST_AUTO_TEST_CASE(a_process_without_cuda_notices_nothing) {
  const Output output =
      run(preloaded() + "DETSHIM_LOG=debug DETSHIM_MODE=bad bash -c 'echo $(ls -d /) | cat'");
  BOOST_TEST((output.status == 0 && output.out == "/\n" && output.err.empty()));
  BOOST_TEST(
      probe("look-up cuLaunchKernel look-up cudnnBackendExecute look-up curl_init look-up printf").out ==
      "found 0, error 1\nfound 0, error 1\nfound 0, error 1\nfound 1, error 0\n");
  const Output loaded = probe("global libcuda.so.1 look-up cuLaunchKernel");
  BOOST_TEST((loaded.out == "found 1, error 0\n" && loaded.err.empty()));
}

BOOST_AUTO_TEST_CASE(rtld_next_and_default_keep_their_meaning_in_every_build_type) {
  for (const std::string& library :
       {std::string(DETSHIM_LIBRARY), fake("libdetshim_unoptimised.so"), std::string()}) {
    BOOST_TEST(probe("enter libnext1.so", "LD_PRELOAD=" + quoted(library)).out == "chain 11, default 1\n");
  }
}

BOOST_AUTO_TEST_CASE(other_preloads_work_in_either_order) {
  for (const std::string other : {"libfake_allocator.so", "libfake_dlsym_hook.so"}) {
    for (const std::string& list : {other + ":" DETSHIM_LIBRARY, DETSHIM_LIBRARY ":" + other}) {
      const Output output = probe("enter libdriver_user.so route export " + kLaunch + "look-up cos",
                                  "LD_PRELOAD=" + quoted(list));
      CHECK_HAS(output.err, "redirected");
      if (has(other, "dlsym")) CHECK_HAS(output.out, "other hook: cos");
    }
  }
}

BOOST_AUTO_TEST_CASE(jemalloc_works_in_either_order, *needs("libjemalloc.so.2")) {
  check_beside_allocator("libjemalloc.so.2");
}

BOOST_AUTO_TEST_CASE(tcmalloc_works_in_either_order, *needs("libtcmalloc_minimal.so.4")) {
  check_beside_allocator("libtcmalloc_minimal.so.4");
}

BOOST_AUTO_TEST_CASE(address_sanitizer_starts_up, *needs("libasan.so")) {
  const std::string preload = "LD_PRELOAD=" + quoted(system_library("libasan.so") + ":" DETSHIM_LIBRARY);
  CHECK_HAS(probe(kContext + kLaunch, "ASAN_OPTIONS=detect_leaks=0 " + preload).err, "redirected");
}

BOOST_AUTO_TEST_CASE(a_forked_child_prints_no_summary) {
  const std::string alone = probe(kContext + kLaunch).err;
  BOOST_TEST(probe(kContext + kLaunch + "fork fork").err ==
             alone.substr(0, alone.size() - 1) + " fork fork\n");
}

BOOST_AUTO_TEST_CASE(a_child_that_inherits_the_loaders_lock_can_exit) {
  for (const std::string& before : {std::string(), kContext + kLaunch})
    CHECK_HAS(probe(before + "fork-in-loader").out, "child 0\n");
}

BOOST_AUTO_TEST_CASE(exec_starts_afresh_and_takes_over_the_report) {
  const TemporaryFolder folder;
  const Output output =
      probe(kContext + kLaunch + "exec " + quoted(fake("probe")) + " " + kContext + kLaunch + kLaunch,
            "DETSHIM_REPORT=" + quoted(folder.path() + "/r.json"));
  CHECK_HAS(output.err, "2 launches seen");
  CHECK_LACKS(output.err, "warning");
  CHECK_HAS(folder.read("r.json"), "\"launches\": 2");
}

BOOST_AUTO_TEST_CASE(exit_calls_nothing_in_the_driver) {
  CHECK_HAS(probe(kContext + kLaunch + "close-driver").err, "1 launch seen");
}

BOOST_AUTO_TEST_CASE(a_bypass_by_deepbind_is_not_silent) {
  CHECK_HAS(probe("deepbind libdriver_user.so").err, "RTLD_DEEPBIND; nothing was checked");
}

}  // namespace detshim::test
