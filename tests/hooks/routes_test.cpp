// Every hook, by every route.
#include "interpose/binding/hooks.h"
#include "tests/hooks/fake_driver.h"
#include "tests/hooks/run_probe.h"

namespace detshim::test {
namespace {

template <class Check>
void for_each_route(std::initializer_list<std::string_view> prefixes, const Check& check) {
  int checked = 0;
  for (const HookInfo& hook : kHooks) {
    if (std::ranges::none_of(prefixes, [&](auto prefix) { return hook.base_name.starts_with(prefix); }))
      continue;
    for (const std::string route : {"export", "dlsym", "cuGetProcAddress", "cuGetProcAddress_v2"}) {
      BOOST_TEST_INFO_SCOPE(hook.symbol << " by " << route);
      check(hook, std::string(hook.symbol), "route " + route + " ");
      ++checked;
    }
  }
  BOOST_TEST(checked > 0);
}

}  // namespace

BOOST_AUTO_TEST_CASE(each_launch_hook_redirects_once_and_keeps_the_stream) {
  for_each_route({"cuLaunchKernel", "cuLaunchCooperative"},
                 [](const HookInfo& hook, const std::string& symbol, const std::string& route) {
                   const Output output =
                       probe(route + kContext + "call " + symbol + " stream 0x50 call " + symbol);
                   CHECK_HAS(output.out, std::string("detshim_tree_sum_f32_f32_packed on ") +
                                             (hook.is_per_thread() ? "0x2\n" : "0\n"));
                   CHECK_HAS(output.out, "detshim_tree_sum_f32_f32_packed on 0x50\nstatus 0");
                   CHECK_LACKS(output.out, kSegmentSumSymbol);
                   CHECK_HAS(output.err, "2 launches seen");
                   CHECK_HAS(output.err, "redirected       2  tf.unsorted_segment.real");
                 });
}

BOOST_AUTO_TEST_CASE(each_launch_hook_forwards_other_kernels_to_its_own_function) {
  for_each_route({"cuLaunchKernel", "cuLaunchCooperative"},
                 [](const HookInfo&, const std::string& symbol, const std::string& route) {
                   const Output output = probe(route + kContext + "name other call " + symbol);
                   CHECK_HAS(output.out, symbol + " other on 0\n");
                   CHECK_HAS(output.err, "1 launch seen");
                 });
}

BOOST_AUTO_TEST_CASE(each_context_hook_reserves_scratch_before_it_returns) {
  for_each_route({"cuCtxCreate", "cuDevicePrimaryCtxRetain"},
                 [](const HookInfo&, const auto& symbol, const auto& route) {
                   const Output output = probe(route + "call " + symbol, "DETSHIM_SCRATCH=3M");
                   BOOST_TEST(output.out == symbol + "\ncuMemAlloc 3145728\nstatus 0\n");
                   CHECK_HAS(output.err, "no kernel launch was seen");
                 });
}

BOOST_AUTO_TEST_CASE(each_unload_hook_drops_cached_handles) {
  const auto check = [](const HookInfo&, const std::string& symbol, const std::string& route) {
    const Output output = probe(route + kContext + "name other " + kLaunch + "call " + symbol + " name " +
                                kSegmentSumSymbol + " " + kLaunch);
    CHECK_HAS(output.out, symbol + "\n");
    CHECK_HAS(output.out, "detshim_sort_by_counting");
  };
  for_each_route(
      {"cuModuleUnload", "cuLibraryUnload", "cuCtxDestroy", "cuDevicePrimaryCtxRel", "cuDevicePrimaryCtxRes"},
      check);
}

BOOST_AUTO_TEST_CASE(a_newer_cuda_version_keeps_known_hooks_and_reports_a_new_abi) {
  const Output output = probe("route cuGetProcAddress_v2 version 14000 call cuCtxCreate_v4 " + kLaunch);
  CHECK_HAS(output.out, "cuCtxCreate_v5");
  CHECK_HAS(output.out, "detshim_sort_by_counting");
  CHECK_HAS(output.err, "cuCtxCreate: its form for CUDA version 14000 is unknown");
}

BOOST_AUTO_TEST_CASE(looking_a_new_abi_up_stops_no_job) {
  const std::string look_up = "route cuGetProcAddress_v2 version 14000 owner cuCtxCreate_v4 ";
  CHECK_HAS(probe(look_up + kContext + kLaunch, "DETSHIM_MODE=strict").err, "every kernel was deterministic");
  CHECK_LACKS(probe(kContext + look_up + "call cuCtxCreate_v4", "DETSHIM_MODE=strict", 86).out,
              "cuCtxCreate_v5");
}

BOOST_AUTO_TEST_CASE(each_caller_keeps_its_own_runtime_and_a_launch_counts_once) {
  for (const std::string first : {"", "global libcudart.so.13 "}) {
    const Output output =
        probe(kContext + first + "name k enter libuser12.so enter libuser13.so enter libuser12.so");
    CHECK_HAS(output.out,
              "runtime 12\ncuLaunchKernel k on 0\nruntime 13\ncuLaunchKernel k on 0\nruntime 12\n");
    CHECK_HAS(output.err, "3 launches seen");
    CHECK_LACKS(output.err, "NOT FIXED");
  }
}

BOOST_AUTO_TEST_CASE(a_library_at_an_unloaded_ones_address_is_bound_afresh) {
  const Output output = probe(kContext + "name k enter-and-close libuser12.so enter-and-close libuser13.so");
  CHECK_HAS(output.out, "runtime 12\ncuLaunchKernel k on 0\nruntime 13\n");
}

BOOST_AUTO_TEST_CASE(a_runtime_launch_that_misses_the_driver_hooks_is_reported) {
  CHECK_HAS(probe("enter libuser12.so", "FAKE_PRIVATE_ROUTE=1").err, "NOT FIXED        1  cudaLaunchKernel");
}

BOOST_AUTO_TEST_CASE(cudnn_is_steered_from_outside_and_left_alone_inside) {
  const Output output = probe(kContext + "pool 0 pool 1 enter libcudnn.so.9");
  CHECK_HAS(output.out, "pooling mode 3\npooling mode 1\npooling mode 0\n");
  CHECK_HAS(output.err, "steered          1  cudnn.max_pool");
  CHECK_HAS(probe("pool 0", "DETSHIM_DISABLE=cudnn").out, "pooling mode 0");
}

}  // namespace detshim::test
