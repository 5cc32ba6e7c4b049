// The rewriter without a GPU: what it accepts, that its output compiles, its arithmetic and its cache.
#include <boost/multiprecision/cpp_bin_float.hpp>
#include <boost/test/unit_test.hpp>
#include <random>

#include "base/code_cache.h"
#include "base/declined.h"
#include "gpu_code/image.h"
#include "rewrite/accumulate/exact_sum.h"
#include "rewrite/accumulate/launch_ids.h"
#include "rewrite/analysis/address_guess.h"
#include "rewrite/analysis/load_runs.h"
#include "rewrite/analysis/planner.h"
#include "rewrite/launch/windows.h"
#include "rewrite/ptx/emit.h"
#include "tests/support/process.h"
#include "tests/support/ptxas.h"

namespace detshim::test {
namespace {

using ptx::Scope;

// The kinds of change, or the reason for declining.
std::string plan_for(const std::string& text, const std::string& kernel, Scope scope = Scope::unknown) {
  constexpr std::array kKinds{"add", "swap", "assign", "assigning swap", "guess", "load", "store", "other"};
  try {
    const ptx::Module module(text);
    const ptx::Deferral plan = ptx::plan_deferral(module, kernel, scope);
    std::set<std::string> kinds;
    for (const auto& [line, change] : plan.changes) {
      // Nearly every kernel has accesses that only their windows keep from its sums.
      if (change.kind >= ptx::Change::Kind::load && !change.global && !change.shared) continue;
      kinds.insert(std::string(kKinds[static_cast<std::size_t>(change.kind)]) +
                   (change.global ? " global" : "") + (change.shared ? " shared" : ""));
    }
    std::string all;
    for (const std::string& kind : kinds) all += (all.empty() ? "" : ", ") + kind;
    return all;
  } catch (const Declined& declined) {
    return declined.what();
  }
}

std::string kernel_with(const std::string& body) {
  return ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u64 a, .param .u64 b) {\n"
         ".reg .b64 %rd<9>; .reg .b32 %r<9>; .reg .pred %p;\nld.param.u64 %rd1, [a]; ld.param.u64 %rd2, "
         "[b];\n" +
         body + "\nret;\n}\n";
}

void check_compiles(const std::string& text, const std::string& kernel, Scope scope = Scope::unknown) {
  const ptx::Module module(text);
  check_variants_compile(module, ptx::plan_deferral(module, kernel, scope));
}

bool can_be_grouped(const std::string& text, const std::string& kernel) {
  const ptx::Module module(text);
  return !rewriter::emit(module, ptx::plan_deferral(module, kernel, Scope::unknown)).tested.grouped.empty();
}

const std::string kAdd = "red.global.add.f32 [%rd1], 0f3F800000;";
const std::string kSwap = "ld.global.b32 %r1, [%rd1]; again: ";
const std::string kSwapEnd =
    "atom.global.cas.b32 %r3, [%rd1], %r1, %r2; setp.ne.b32 %p, %r3, %r1; mov.b32 %r1, %r3; @%p bra again;";

}  // namespace

BOOST_AUTO_TEST_SUITE(rewriting)

BOOST_AUTO_TEST_CASE(loads_share_a_branch_only_if_running_them_twice_changes_nothing) {
  const auto runs_with = [](const std::string& between) {
    const std::string text =
        kernel_with(kAdd + "ld.global.b32 %r1, [%rd2];" + between +
                    "ld.global.b32 %r2, [%rd2+64]; st.global.v2.b32 [%rd2+8], {%r1, %r2};");
    check_compiles(text, "k");
    const ptx::Module module(text);
    return ptx::load_runs_in(ptx::plan_deferral(module, "k", Scope::unknown)).size();
  };
  for (const char* between : {"", "add.s32 %r3, %r1, 1; add.s32 %r1, %r3, 1;",
                              "unused:", "{ .reg .b32 t; mov.b32 t, 1; add.s32 %r1, %r1, t; }"})
    BOOST_TEST(runs_with(between) == 1, between);
  for (const char* between :
       {"add.s32 %r4, %r4, 1;", "add.s64 %rd2, %rd2, 4;", "st.global.b32 [%rd2+4], %r1;", "bar.sync 0;",
        "cvt.u64.u32 %rd3, %r1; add.s64 %rd2, %rd2, %rd3;", "setp.eq.s32 %p, %r1, 0; @%p mov.b32 %r3, 1;",
        "mov.b32 %r5, %r4; mov.b32 %r4, 0;", "add.cc.u32 %r3, %r1, 1;", ".reg .b32 t;", "@%p bra on; on:"})
    BOOST_TEST(runs_with(between) == 0, between);
}

BOOST_AUTO_TEST_CASE(compiled_kernels_get_the_right_plan_from_every_form_of_image) {
  const std::string in_shared = "add global, add shared, load shared, store shared";
  const std::map<std::string, std::string> plans{
      {"plain_bf16", "add global"},
      {"pairs_f16", "add global"},
      {"vectors_f32", "add global"},
      {"vectors_f16", "add global"},
      {"variables_f32", "add global"},
      {"structs_f32", "add global"},
      {"pair_forces_f32", "add global"},
      {"swap_f16", "guess, swap global"},
      {"swap_f32", "guess, swap global"},
      {"swap_f64", "guess, swap global"},
      {"shared_f32", in_shared},
      {"dynamic_f16", in_shared},
      {"dynamic_f64", in_shared},
      {"shared_swap_f32", "add global, guess, load shared, store shared, swap shared"},
      {"generic_f32", "add global, add global shared, load shared, store shared"},
      {"read_back_f32", "add global, load global, store global"},
      {"uses_result_f32", "it uses the value that an atomic returns"},
      {"last_block_f32", "it signals other blocks or kernels that its sums are done"},
      {"clamped_f32", "a compare-and-swap loop does more than add"},
      {"decaying_f32", "a compare-and-swap loop does more than add"},
      {"resetting_f32", "a compare-and-swap loop does more than add"},
      {"drained_f32", "its sums may be used by atom.global.exch.b32"},
      {"not_inlined_f32", "its atomics are asynchronous, or in a function that is not inlined"}};
  for (const std::string form : {"ptx", "fatbin", "lineinfo"}) {
    const auto texts = ptx_of(image_at(read_file(DETSHIM_ATOMIC_KERNELS "." + form)), 90);
    BOOST_REQUIRE(texts.size() == 1);
    for (const auto& [kernel, plan] : plans) {
      BOOST_TEST_INFO_SCOPE(form << " " << kernel);
      BOOST_TEST(plan_for(texts[0], kernel) == plan);
      if (form == "lineinfo" && has(plan, "global") && !has(plan, "atom")) check_compiles(texts[0], kernel);
    }
  }
  BOOST_TEST(ptx_of(read_file(DETSHIM_ATOMIC_KERNELS ".cubin"), 90).empty());
  BOOST_TEST(ptx_of(read_file(DETSHIM_ATOMIC_KERNELS ".fatbin"), 80).empty());
}

BOOST_AUTO_TEST_CASE(only_accesses_that_can_follow_an_add_to_their_array_are_changed) {
  const auto plan = [](const std::string& body) { return plan_for(kernel_with(body), "k"); };
  const std::string store = "st.global.u32 [%rd1], 0;";
  BOOST_TEST(plan(store + "bar.sync 0;" + kAdd) == "add global");
  BOOST_TEST(plan(kAdd + "st.global.u32 [%rd2], 0; red.global.add.u32 [%rd1+4], 1;") == "add global");
  BOOST_TEST(plan("top:" + store + kAdd + "@%p bra top;") == "add global, store global");
  BOOST_TEST(plan("@%p bra other;" + kAdd + "bar.sync 0; ret; other: bar.sync 0;" + store) ==
             "add global, store global");
  BOOST_TEST(plan("ld.global.u64 %rd1, [%rd2];" + kAdd + "st.u32 [%rd1], 0;") == "add global, store global");
  CHECK_HAS(plan(kAdd + "st.release.gpu.global.u32 [%rd2], 1;"), "it signals");
  CHECK_HAS(plan(kAdd + "atom.global.cas.b32 %r1, [%rd2], 0, 1;"), "purpose is unclear");
  BOOST_TEST(plan_for(kernel_with(kAdd + "atom.global.cas.b32 %r1, [%rd2], 0, 1;"), "k", Scope::vouched) ==
             "add global");
}

BOOST_AUTO_TEST_CASE(fields_are_told_apart_by_their_strides) {
  const auto plan = [](const std::string& index, const std::string& load) {
    return plan_for(
        kernel_with("mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x; mul.wide.u32 %rd5, %r1, 24; add.s64 %rd3, "
                    "%rd1, %rd5;" +
                    index + "add.s64 %rd4, %rd1, %rd6;" + load + "red.global.add.f32 [%rd3+12], %r3;"),
        "k");
  };
  const std::string same = "mul.wide.u32 %rd6, %r2, 24;";
  const std::string racing = "it reads an array while other threads add to it";
  for (const int offset : {-12, 0, 8, 12, 16, 36}) {
    const std::string load = "ld.global.u32 %r3, [%rd4+" + std::to_string(offset) + "];";
    BOOST_TEST(plan(same, load) == (offset % 24 == 12 || offset == -12 ? racing : "add global"), load);
  }
  BOOST_TEST(plan("mad.lo.s32 %r4, %r2, 6, 2; mul.wide.s32 %rd6, %r4, 4;", "ld.global.u32 %r3, [%rd4];") ==
             "add global");
  BOOST_TEST(plan("shl.b32 %r4, %r2, 1; or.b32 %r5, %r4, 1; mul.wide.s32 %rd6, %r5, 4;",
                  "ld.global.u32 %r3, [%rd4];") == racing);
  BOOST_TEST(plan("mul.wide.u32 %rd6, %r2, 20;", "ld.global.nc.u32 %r3, [%rd4];") == racing);
  BOOST_TEST(plan(same, "ld.global.v2.u32 {%r3, %r4}, [%rd4+8];") == "add global");
  BOOST_TEST(plan(same, "ld.global.v2.u32 {%r4, %r3}, [%rd4+8];") == racing);
}

BOOST_AUTO_TEST_CASE(a_second_pointer_near_the_sums_must_be_to_another_field) {
  const std::string text = kernel_with(
      "mov.u32 %r1, %tid.x; mul.wide.u32 %rd3, %r1, 8; add.s64 %rd4, %rd1, %rd3; add.s64 %rd5, %rd2, %rd3;"
      "red.global.add.f32 [%rd4], %r2; red.global.add.u32 [%rd5], 1;");
  const ptx::Module module(text);
  const rewriter::Windows windows(ptx::plan_deferral(module, "k", Scope::unknown));
  const auto needs_tests = [&windows](int distance) {
    const rewriter::Word sums = rewriter::Word{1} << 40;
    const rewriter::Word counts = sums + distance;
    const std::array<const void*, 2> parameters{&sums, &counts};
    return windows.ranges_in({parameters, {}, [](rewriter::Word) { return std::nullopt; }}).need_tests;
  };
  BOOST_TEST((!needs_tests(4) && !needs_tests(-4) && needs_tests(256) && needs_tests(-256)));
  for (const int distance : {0, 8, -8, 248}) BOOST_CHECK_THROW(needs_tests(distance), Declined);
}

// As in a histogram with bins for each block in global memory, whose flush adds to another array.
BOOST_AUTO_TEST_CASE(a_read_back_races_only_with_adds_to_its_own_array) {
  const auto races = [](const std::string& between) {
    const std::string text =
        kernel_with(kAdd + between + "ld.global.u32 %r1, [%rd1]; red.global.add.f32 [%rd2], %r1;");
    const ptx::Module module(text);
    const ptx::Deferral plan = ptx::plan_deferral(module, "k", Scope::unknown);
    const auto is_load = [](const auto& entry) { return entry.second.kind == ptx::Change::Kind::load; };
    return std::ranges::find_if(plan.changes, is_load)->second.races_global;
  };
  BOOST_TEST(races(""));
  BOOST_TEST(!races("bar.sync 0;"));
}

BOOST_AUTO_TEST_CASE(a_loop_that_can_wait_is_told_from_one_that_reads_data) {
  const auto plan = [](const std::string& loop) {
    return plan_for(kernel_with("top:" + loop + "setp.eq.u32 %p, %r1, 0; @%p bra top;" + kAdd), "k");
  };
  for (const char* read :
       {"ld.volatile.global.u32 %r1, [%rd2];", "ld.acquire.gpu.u32 %r1, [%rd2];",
        "ld.global.cg.u32 %r1, [%rd2];", "atom.global.or.b32 %r1, [%rd2], 0;",
        "ld.global.u32 %r1, [%rd2]; membar.gl;",
        "ld.volatile.global.u32 %r2, [%rd2]; st.shared.u32 [0], %r2; bar.sync 0; ld.shared.u32 %r1, [0];"})
    CHECK_HAS(plan(read), "it waits");
  for (const char* read :
       {"ld.global.u32 %r1, [%rd2];", "add.s64 %rd2, %rd2, 4; ld.global.cg.u32 %r1, [%rd2];"})
    BOOST_TEST(plan(read) == "add global");
}

BOOST_AUTO_TEST_CASE(copies_that_can_be_masked_and_loads_of_any_register_compile) {
  const std::string copy = "cp.async.cg.shared.global [%r1], [%rd2], 0x10";
  check_compiles(
      kernel_with(".reg .f32 %f<5>; setp.eq.u32 %p, %r2, 0;" + copy + ", %r2;" + copy + ", %p;" + copy + ";" +
                  "@!%p ld.global.v4.b32 {%f1, %f2, %f3, %f4}, [%rd2]; ld.global.s8 %rd3, [%rd2];" + kAdd +
                  "st.global.u8 [%rd2], %r1; red.global.add.f64 [%rd1+8], %rd3;"),
      "k");
}

BOOST_AUTO_TEST_CASE(ptx_is_used_only_for_the_very_target_that_runs) {
  const auto ptx_in = [](const std::string& build) {
    return ptx_of(read_file(DETSHIM_TARGET_KERNELS "." + build), 90);
  };
  BOOST_REQUIRE(ptx_in("own_ptx").size() == 1);
  BOOST_TEST(ptx::Module(ptx_in("own_ptx")[0]).target == "sm_90a");
  BOOST_TEST((ptx_in("other_ptx").empty() && ptx_in("both").empty()));
  const std::vector<std::string> newer = ptx_of(read_file(DETSHIM_TARGET_KERNELS ".own_ptx"), 100);
  BOOST_TEST((newer.size() == 1 && ptx::Module(newer[0]).target == "sm_90"));
}

BOOST_AUTO_TEST_CASE(a_held_launch_id_is_not_given_out_again) {
  const rewriter::HeldLaunchId held = rewriter::hold_launch_id();
  int repeats = 0;
  for (rewriter::Word drawn = 0; drawn < rewriter::kLaunchIds; ++drawn)
    repeats += *rewriter::hold_launch_id() == *held ? 1 : 0;
  BOOST_TEST(repeats == 0);
}

BOOST_AUTO_TEST_CASE(only_threads_that_keep_to_themselves_are_grouped) {
  const std::string compiled = read_file(DETSHIM_ATOMIC_KERNELS ".ptx");
  for (const char* kernel : {"direct_f16", "direct_f32", "direct_f64", "direct_pairs_bf16",
                             "direct_vectors_f32", "direct_twice_f32", "direct_swap_f32"}) {
    BOOST_TEST(can_be_grouped(compiled, kernel), kernel);
    check_compiles(compiled, kernel);
  }
  BOOST_TEST(
      can_be_grouped(kernel_with("mov.u32 %r1, %tid.x; setp.eq.u32 %p, %r1, 0; @%p exit;" + kAdd), "k"));
  for (const char* other :
       {"st.global.u32 [%rd2], 0;", "red.global.add.u32 [%rd2], 1;", "bar.sync 0;", "activemask.b32 %r1;",
        "ld.volatile.global.u32 %r1, [%rd2];", "mov.u32 %r1, %laneid;", "mov.u32 %r1, %nctaid.x;",
        "mov.v4.u32 {%r1, %r2, %r3, %r4}, %tid;"}) {
    BOOST_TEST(!can_be_grouped(kernel_with(other + kAdd), "k"), other);
  }
}

BOOST_AUTO_TEST_CASE(the_host_finds_runs_of_threads_that_stay_within_a_row) {
  const std::string compiled = read_file(DETSHIM_ATOMIC_KERNELS ".ptx");
  const ptx::Module module(compiled);
  const auto threads_in_stretch = [&module](const char* kernel, int width) {
    const std::int64_t pointer = std::int64_t{1} << 40;
    const int rows = 1000;
    const std::array<const void*, 6> parameters{&pointer, &pointer, &pointer, &rows, &width, &rows};
    return ptx::AddressGuess(ptx::plan_deferral(module, kernel, Scope::unknown))
        .threads_in_stretch(parameters, 64);
  };
  for (const auto& [row, run] :
       {std::pair(4, 0U), {16, 16}, {25, 25}, {32, 32}, {37, 0}, {48, 24}, {75, 25}, {384, 32}, {131, 32}}) {
    BOOST_TEST_INFO_SCOPE(row);
    BOOST_TEST(threads_in_stretch("direct_f32", row) == run);
    BOOST_TEST(threads_in_stretch("direct_swap_f32", row) == run);
    BOOST_TEST(threads_in_stretch("direct_vectors_f32", 4 * row) == run);
  }
}

BOOST_AUTO_TEST_CASE(only_threads_that_do_nothing_but_update_are_run_again) {
  const auto is_sliced = [](const std::string& body, Scope scope = Scope::unknown) {
    const std::string text = kernel_with(body);
    const ptx::Module module(text);
    return !rewriter::emit(module, ptx::plan_deferral(module, "k", scope)).sliced.empty();
  };
  BOOST_TEST(is_sliced("mov.u32 %r1, %nctaid.x; ld.global.u32 %r2, [%rd2];" + kAdd));
  BOOST_TEST(is_sliced("st.relaxed.sys.global.b32 [%rd1], 1;", Scope::scatter));
  for (const char* other : {"st.global.u32 [%rd2], 0;", "red.global.add.u32 [%rd2], 1;", "bar.sync 0;",
                            "ld.volatile.global.u32 %r1, [%rd2];", "mov.u32 %r1, %clock;",
                            "mov.u32 %r1, %smid;", "mov.v4.u32 {%r1, %r2, %r3, %r4}, %nctaid;"}) {
    BOOST_TEST(!is_sliced(other + kAdd), other);
  }
}

BOOST_AUTO_TEST_CASE(a_compare_and_swap_loop_must_only_add_and_keep_the_old_value_to_itself) {
  const auto plan = [](const std::string& update, const std::string& after = "") {
    return plan_for(kernel_with(kSwap + update + kSwapEnd + after), "k");
  };
  BOOST_TEST(plan("fma.rn.f32 %r2, %r4, %r5, %r1;") == "guess, swap global");
  for (const char* update : {"sub.f32 %r2, %r4, %r1;", "add.f32 %r2, %r1, %r1;", "add.sat.f32 %r2, %r1, %r4;",
                             "and.b32 %r5, %r1, 0x7fffffff; add.f32 %r2, %r5, %r4;",
                             "add.f32 %r2, %r1, %r4; @%p mov.b32 %r2, %r4;"}) {
    CHECK_HAS(plan(update), "does more than add");
  }
  for (const char* escape : {"st.global.b32 [%rd2], %r3;", "{ .reg .b32 %r<2>; st.global.b32 [%rd2], %r3; }",
                             "add.cc.u32 %r5, %r3, -1; addc.u32 %r6, 0, 0; st.global.b32 [%rd2], %r6;"}) {
    CHECK_HAS(plan("add.f32 %r2, %r1, %r4;", escape), "does more than add");
  }
  BOOST_TEST(plan("add.f32 %r2, %r1, %r4;", "{ .reg .b32 %r<4>; st.global.b32 [%rd2], %r3; }") ==
             "guess, swap global");
}

BOOST_AUTO_TEST_CASE(a_call_through_a_pointer_is_declined_with_or_without_arguments) {
  for (const char* call : {"call %rd2, (%r1), proto;", "call (%r1), %rd2, proto;", "call %rd2, proto;"})
    CHECK_HAS(plan_for(kernel_with(kAdd + call), "k"), "it calls through a pointer");
}

BOOST_AUTO_TEST_CASE(assignments_are_ordered_in_xlas_scatters_alone) {
  for (const auto& [body, plan] :
       {std::pair<std::string, std::string>("st.relaxed.sys.global.b32 [%rd1], %r1;", "assign"),
        {kSwap + "and.b32 %r5, %r1, -256; or.b32 %r2, %r5, %r4;" + kSwapEnd, "assigning swap, guess"},
        {kSwap + "and.b32 %r5, %r1, -256; or.b32 %r2, %r5, %r4; fence.sc.sys;" + kSwapEnd,
         "assigning swap, guess"}}) {
    BOOST_TEST(plan_for(kernel_with(body), "k", Scope::scatter) == plan);
    BOOST_TEST(plan_for(kernel_with(body), "k").empty());
    check_compiles(kernel_with(body), "k", Scope::scatter);
  }
  // The scanner would call this assignment clean.
  CHECK_HAS(
      plan_for(kernel_with(kSwap + "xor.b32 %r5, %r1, %r4; and.b32 %r5, %r5, 255; xor.b32 %r2, %r5, %r1;" +
                           kSwapEnd),
               "k", Scope::scatter),
      "neither a sum");
}

BOOST_AUTO_TEST_CASE(an_xla_scatter_whose_order_cannot_show_is_left_alone) {
  for (const char* update :
       {"mul.lo.s32 %r2, %r4, %r1;", "max.f32 %r2, %r4, %r1;", "or.b32 %r2, %r4, %r1;",
        "shr.u32 %r5, %r1, 8; xor.b32 %r5, %r5, %r4; and.b32 %r2, %r1, 255; or.b32 %r2, %r2, %r5;"})
    BOOST_TEST(plan_for(kernel_with(kSwap + update + kSwapEnd), "k", Scope::scatter).empty(), update);
  CHECK_HAS(plan_for(kernel_with(kSwap + "mul.f32 %r2, %r4, %r1;" + kSwapEnd), "k", Scope::scatter),
            "does more than add");
}

// The analyzer reports a shift inside Boost.Multiprecision, where NOLINT cannot reach.
#ifndef __clang_analyzer__
BOOST_AUTO_TEST_CASE(partial_sums_are_rounded_once_in_any_order) {
  using Wide = boost::multiprecision::number<
      boost::multiprecision::cpp_bin_float<1024, boost::multiprecision::digit_base_2>>;
  std::mt19937 generator(1);
  for (int trial = 0; trial < 20'000; ++trial) {
    rewriter::ExactSum<8> sum;
    Wide exact = 0;
    // Few bits, about a double's width apart, make ties common.
    for (int i = 0; i < 8; ++i) {
      const double part = std::ldexp(static_cast<int>(generator() % 7) - 3,
                                     static_cast<int>(generator() % 4 * 52 + generator() % 3));
      sum.add(part);
      exact += part;
    }
    BOOST_REQUIRE(sum.rounded() == exact.convert_to<double>());
  }
}
#endif

BOOST_AUTO_TEST_CASE(an_array_as_large_as_the_table_has_a_slot_for_each_page_and_a_cell_for_each_element) {
  using namespace rewriter;
  Job job{};
  job.set_size(4);
  std::set<unsigned> slots;
  for (Word page = 0; page < kWays << 4; ++page)
    slots.insert(job.first_slot(job.tag_of((Word{1} << 46) + page * 512, PageKind::f32)));
  BOOST_TEST((slots.size() == kWays << 4 && *slots.rbegin() < kWays << 4));
  for (unsigned vector_log2 = 0; vector_log2 <= 3; ++vector_log2) {
    std::set<unsigned> cells;
    for (unsigned element = 0; element < kPageCells; ++element)
      cells.insert(cell_of(element + 256, vector_log2));
    BOOST_TEST((cells.size() == kPageCells && *cells.rbegin() < kPageCells));
  }
}

BOOST_AUTO_TEST_CASE(a_damaged_or_unwritable_cache_is_a_miss) {
  const TemporaryFolder folder;
  const CodeCache cache(folder.path() + "/new");
  BOOST_TEST(!cache.find("key"));
  cache.keep("key", "code");
  BOOST_TEST((cache.find("key") == "code" && !cache.find("other")));
  const std::string path = std::filesystem::directory_iterator(folder.path() + "/new")->path();
  const std::string whole = read_file(path);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    for (const std::string& damaged : {whole.substr(0, at), std::string(whole).replace(at, 1, 1, '\0')}) {
      std::ofstream(path) << damaged;
      BOOST_TEST(!cache.find("key"));
    }
  }
  const CodeCache unwritable(path + "/below a file");
  unwritable.keep("key", "code");
  BOOST_TEST(!unwritable.find("key"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
