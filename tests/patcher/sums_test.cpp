// The kernels of atomic_kernels.cu, patched, in the emulator.
#include <cfloat>
#include <numeric>
#include <random>

#include "base/declined.h"
#include "gpu_code/image.h"
#include "tests/patcher/emulated_gpu.h"
#include "tests/support/process.h"

namespace detshim::test {
namespace {

using rewriter::Failure;

std::vector<const char*> forms() {
  std::vector all{"plain_f16", "plain_f32", "plain_f64", "pairs_f16", "pairs_bf16", "swap_f32", "swap_f64"};
  if (is_hopper()) all.insert(all.end(), {"plain_bf16", "pairs_f32", "vectors_f32", "vectors_f16"});
  return all;
}

const char* widest_floats() { return is_hopper() ? "vectors_f32" : "plain_f32"; }

const std::string& atomic_cubin() {
  static const std::string cubin =
      cubin_of(read_file(DETSHIM_PATCHED_KERNELS), tested_generation().architecture);
  return cubin;
}

const Subject& subject_named(const std::string& name) {
  static std::map<std::string, Subject> all;
  if (all.empty()) {
    std::vector<const char*> names = forms();
    names.insert(names.end(),
                 {"total_f32", "structs_f32", "shared_f32", "shared_swap_f32", "dynamic_f32", "dynamic_f64"});
    std::vector<Subject*> subjects;
    subjects.reserve(names.size());
    for (const char* each : names)
      subjects.push_back(&all.try_emplace(each, atomic_cubin(), each).first->second);
    Subject::list(subjects);
  }
  return all.at(name);
}

struct Sums {
  Sums(const std::string& kernel, int row_length, std::vector<double> row_ids, std::vector<double> addends)
      : subject(subject_named(kernel)),
        type(dtype_named(kernel.substr(kernel.rfind('_') + 1)).value()),
        width(row_length),
        ids(std::move(row_ids)),
        values(std::move(addends)),
        outputs((static_cast<std::size_t>(std::ranges::max(ids)) + 1) * width) {
    for (double& value : values)
      value = with_real(type, [value]<class T>(T) -> double { return rounded_to<T>(value); });
  }

  static Sums random(const std::string& kernel, int rows, int width, int segments) {
    std::mt19937 generator(1);
    std::vector<double> ids(rows);
    std::vector<double> values(rows * width);
    for (double& id : ids) id = static_cast<double>(generator() % segments);
    for (double& value : values) value = std::normal_distribution()(generator);
    return {kernel, width, ids, values};
  }

  // Rounded once.
  [[nodiscard]] std::vector<double> exact() const {
    std::vector<rewriter::ExactSum<64>> sums(outputs);
    for (std::size_t i = 0; i < values.size(); ++i)
      sums[static_cast<std::size_t>(ids[i / width]) * width + i % width].add(values[i]);
    std::vector<double> rounded;
    rounded.reserve(sums.size());
    for (const auto& sum : sums)
      rounded.push_back(with_real(type, [&]<class T>(T) -> double { return rounded_to<T>(sum.rounded()); }));
    return rounded;
  }

  std::vector<double> run(Form form, unsigned seed, EmulatedGpu& gpu) const {
    const auto ids_at = gpu.upload(DType::i32, ids);
    const auto data = gpu.upload(type, values);
    const auto out = gpu.allocate(outputs * size_of(type));
    // It starts an element late and ends one early.
    gpu.meter = {std::bit_cast<Meter::Reading*>(gpu.allocate(outputs * sizeof(Meter::Reading))),
                 out + size_of(type), static_cast<unsigned>(outputs - 2) * size_of(type),
                 static_cast<unsigned>(size_of(type))};
    gpu.launch(subject, form, {ids_at, data, out, ids.size(), width, outputs / width}, seed);
    return gpu.download(type, out, outputs);
  }

  [[nodiscard]] std::vector<double> run(Form form, unsigned seed,
                                        const std::set<Failure>& failures = {}) const {
    EmulatedGpu gpu;
    const std::vector<double> sums = run(form, seed, gpu);
    BOOST_TEST((gpu.failures() == failures));
    return sums;
  }

  const Subject& subject;
  DType type;
  std::size_t width;
  std::vector<double> ids;
  std::vector<double> values;
  std::size_t outputs;
};

}  // namespace

BOOST_AUTO_TEST_CASE(every_type_and_form_gives_the_exact_sum_in_any_order) {
  for (const char* name : forms()) {
    BOOST_TEST_INFO_SCOPE(name);
    const Sums sums = Sums::random(name, 101, 24, 13);
    BOOST_TEST((sums.run(Form::original, 0) != sums.run(Form::original, 1)));
    for (const Form form : {Form::tested, Form::untested, Form::spilling})
      BOOST_TEST(sums.run(form, static_cast<unsigned>(form)) == sums.exact(),
                 boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_CASE(only_a_kernel_that_is_short_of_registers_spills) {
  const auto spills = [](Form form) {
    return std::ranges::count(subject_named(widest_floats()).listings[static_cast<int>(form)], "STL",
                              &Listed::name);
  };
  BOOST_TEST(spills(Form::tested) == 0);
  BOOST_TEST(spills(Form::spilling) > 0);
}

// Huge values cancel in pairs, and leave small ones that a double beside them would lose.
BOOST_AUTO_TEST_CASE(rounding_errors_go_to_further_slots_past_those_of_other_launches) {
  for (const auto& [name, most] : {std::pair("plain_f32", 110), {"plain_bf16", 110}, {"swap_f64", 300}}) {
    if (!is_hopper() && has(name, "bf16")) continue;
    BOOST_TEST_INFO_SCOPE(name);
    Sums sums = Sums::random(name, 403, 1, 3);
    for (int i = 0; i < 200; ++i) {
      sums.values[i] = std::ldexp(sums.values[i], i * 7 % (2 * most) - most);
      sums.values[200 + i] = -sums.values[i];
      sums.ids[200 + i] = sums.ids[i];
    }
    EmulatedGpu gpu;
    gpu.occupy([](unsigned slot) { return slot % 3 == 0; });
    BOOST_TEST((sums.run(Form::original, 0) != sums.exact()));
    BOOST_TEST((sums.run(Form::tested, 0, gpu) == sums.exact()));
    BOOST_TEST(gpu.failures().empty());
  }
}

BOOST_AUTO_TEST_CASE(infinities_nans_overflow_and_subnormals) {
  for (const char* name : {"plain_f32", "swap_f32"}) {
    const Sums sums(name, 1, {0, 0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6},
                    {INFINITY, 1, 1, -INFINITY, FLT_MAX, FLT_MAX, -FLT_MAX, FLT_MAX, FLT_MAX, 0x1p-149,
                     0x1p-148, INFINITY, -INFINITY, NAN, 1});
    const std::vector<double> result = sums.run(Form::tested, 0);
    BOOST_TEST((std::vector(result.begin(), result.end() - 2) ==
                std::vector<double>{INFINITY, -INFINITY, FLT_MAX, INFINITY, 0x3p-149}));
    BOOST_TEST((std::isnan(result[5]) && std::isnan(result[6])));
  }
  BOOST_TEST(Sums("plain_f64", 1, {0, 0}, {0x1p980, INFINITY}).run(Form::tested, 0)[0] == INFINITY);
  BOOST_TEST(
      Sums("plain_f64", 1, {0, 0}, {-DBL_MAX, -DBL_MAX}).run(Form::tested, 0, {Failure::huge_addend})[0] ==
      -INFINITY);
}

BOOST_AUTO_TEST_CASE(a_page_at_which_adds_queue_gets_more_slots) {
  const Sums sums = Sums::random("plain_f32", 40'000, 1, 4);
  for (const std::uint32_t cycles : {100, 100'000}) {
    EmulatedGpu gpu;
    gpu.memory.cycles_for_add = cycles;
    BOOST_TEST((sums.run(Form::tested, 0, gpu) == sums.exact()));
    BOOST_TEST(gpu.busy_pages == (cycles > 100 ? 1 : 0));
  }
}

// One block, so that the sum in shared memory is the result.
BOOST_AUTO_TEST_CASE(sums_in_shared_memory_are_exact_over_the_whole_range) {
  for (const char* name : {"shared_f32", "shared_swap_f32", "dynamic_f32", "dynamic_f64"}) {
    BOOST_TEST_INFO_SCOPE(name);
    const bool is_double = has(name, "f64");
    const int most = is_double ? 1020 : 124;
    const double least = is_double ? 0x1p-1074 : 0x1p-149;
    const auto run = [](const Sums& sums, Form form, unsigned seed) {
      EmulatedGpu gpu;
      gpu.blocks = 1;
      const std::vector<double> result = sums.run(form, seed, gpu);
      BOOST_TEST(gpu.failures().empty());
      return result;
    };
    // Values of all sizes cancel in pairs, and leave one for each output.
    Sums sums = Sums::random(name, 403, 1, 3);
    for (int i = 0; i < 200; ++i) {
      sums.values[i] = std::ldexp(sums.values[i], i * 37 % (2 * most - 40) - most + 20);
      sums.values[200 + i] = -sums.values[i];
      sums.ids[200 + i] = sums.ids[i];
    }
    std::iota(sums.ids.end() - 3, sums.ids.end(), 0);
    std::set<std::vector<double>> baselines;
    for (unsigned seed = 0; seed < 6; ++seed) baselines.insert(run(sums, Form::original, seed));
    BOOST_TEST(baselines.size() > 1);
    for (const Form form : {Form::tested, Form::untested, Form::spilling})
      BOOST_TEST(run(sums, form, 0) == std::vector(sums.values.end() - 3, sums.values.end()),
                 boost::test_tools::per_element());
    const std::vector<double> edges =
        run({name,
             1,
             {0, 0, 1, 1, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5},
             {INFINITY, 1, 1, -INFINITY, least, 2 * least, -1, -1, -1, 0x1p31, INFINITY, -INFINITY, NAN, 1}},
            Form::tested, 0);
    BOOST_TEST((std::vector(edges.begin(), edges.end() - 2) ==
                std::vector<double>{INFINITY, -INFINITY, 3 * least, is_double ? 0x1p31 - 3 : 0x1p31}));
    BOOST_TEST((std::isnan(edges[4]) && std::isnan(edges[5])));
  }
}

BOOST_AUTO_TEST_CASE(a_full_table_is_reported_and_loses_nothing) {
  for (const char* name : forms()) {
    BOOST_TEST_INFO_SCOPE(name);
    Sums sums = Sums::random(name, 16, 8, 5);
    for (double& value : sums.values) value = std::round(value * 4);
    EmulatedGpu gpu;
    gpu.occupy([](unsigned) { return true; });
    BOOST_TEST((sums.run(Form::tested, 0, gpu) == sums.exact()));
    BOOST_TEST((gpu.failures() == std::set{Failure::table_full}));
  }
}

BOOST_AUTO_TEST_CASE(a_warp_may_reduce_before_one_lane_adds) {
  const Sums sums = Sums::random("total_f32", 3000, 1, 1);
  std::array<std::set<double>, 2> results;
  for (unsigned seed = 0; seed < 12; ++seed) {
    EmulatedGpu gpu;
    gpu.blocks = 12;
    results[seed % 2].insert(sums.run(seed % 2 == 0 ? Form::original : Form::tested, seed, gpu)[0]);
  }
  BOOST_TEST((results[0].size() > 1 && results[1].size() == 1));
  BOOST_TEST(std::abs(*results[1].begin() - sums.exact()[0]) < 1e-4);
}

BOOST_AUTO_TEST_CASE(a_kernel_may_read_other_fields_of_its_structs) {
  Sums sums = Sums::random("structs_f32", 300, 4, 9);
  for (std::size_t i = 3; i < sums.values.size(); i += 4) sums.values[i] = 0;
  BOOST_TEST((sums.run(Form::original, 0) != sums.run(Form::original, 1)));
  BOOST_TEST((sums.run(Form::tested, 0) == sums.exact()));
}

BOOST_AUTO_TEST_CASE(the_meter_has_what_was_added_within_it) {
  for (const char* name : {"pairs_bf16", widest_floats(), "swap_f64"}) {
    BOOST_TEST_INFO_SCOPE(name);
    Sums sums = Sums::random(name, 40, 4, 3);
    for (double& value : sums.values) value = std::round(value * 2);
    EmulatedGpu gpu;
    BOOST_TEST((sums.run(Form::metered, 0, gpu) == sums.exact()));
    for (double& value : sums.values) value = std::abs(value);
    for (std::size_t output = 1; output < sums.outputs; ++output) {
      const auto reading =
          gpu.memory(std::bit_cast<std::uint64_t>(gpu.meter.readings) + (output - 1) * sizeof(Meter::Reading),
                     Meter::Reading{});
      const bool is_within = output + 1 < sums.outputs;
      BOOST_TEST(reading.magnitude == (is_within ? sums.exact()[output] : 0));
      BOOST_TEST(reading.count == (is_within ? std::ranges::count(sums.ids, output / 4) : 0));
      BOOST_TEST((reading.type == (is_within ? sums.type : DType{})));
    }
  }
}

BOOST_AUTO_TEST_CASE(what_a_patch_cannot_keep_is_declined_with_the_reason) {
  for (const auto& [name, reason] : {std::pair("uses_result_f32", "the value that an atomic returns"),
                                     {"last_block_f32", "signals other blocks"},
                                     {"clamped_f32", "does more than add"},
                                     {"decaying_f32", "does more than add"},
                                     {"resetting_f32", "does more than add"},
                                     {"drained_f32", "its sums may be used by"},
                                     {"not_inlined_f32", "not inlined"},
                                     {"read_back_f32", "its own sums"},
                                     {"dynamic_f16", "shared or local memory"},
                                     {"generic_f32", "shared or local memory"},
                                     {"variables_f32", "__constant__"},
                                     {"no_such_kernel", "not at hand"}}) {
    try {
      const Subject subject(atomic_cubin(), name);
      BOOST_ERROR(name << " was patched");
    } catch (const Declined& declined) {
      CHECK_HAS(declined.what(), reason);
    }
  }
}

// Before sm_90, that add is a compare-and-swap loop within another.
BOOST_AUTO_TEST_CASE(a_lone_bfloat_is_patched_only_where_it_has_an_atomic) {
  const auto patch = [] {
    return sass::Patcher(atomic_cubin(), "plain_bf16", ptx::Scope::unknown).emit(false);
  };
  if (is_hopper()) {
    BOOST_CHECK_NO_THROW(patch());
  } else {
    BOOST_CHECK_THROW(patch(), Declined);
  }
}

// nvdisasm would not notice any of these.
BOOST_AUTO_TEST_CASE(a_patched_cubin_is_laid_out_as_the_compilers) {
  const auto layout_of = [](Bytes bytes, const std::string& kernel) {
    const Cubin cubin(bytes);
    const auto text = std::ranges::find(cubin.sections, ".text." + kernel,
                                        [&](const auto& one) { return cubin.name(one); });
    const unsigned in_section = text->sh_info >> 24;
    std::vector<unsigned> layout{
        in_section == 0 ? 0 : 1 + in_section - sass::KernelCubin(bytes, kernel).registers};
    for (std::size_t i = 0; i < cubin.header().e_phnum; ++i) {
      const auto segment =
          read_at<Elf64_Phdr>(bytes, cubin.header().e_phoff + i * sizeof(Elf64_Phdr), "a segment");
      const unsigned kind =
          100 * segment.p_type + 10 * segment.p_flags + (segment.p_offset == cubin.header().e_phoff ? 1 : 0);
      // Those of data depend on what the kernels use.
      if (!(segment.p_flags & PF_W) && (segment.p_flags & PF_X || kind % 10 == 1)) layout.push_back(kind);
    }
    return layout;
  };
  const Subject& subject = subject_named("plain_f32");
  BOOST_TEST(subject.forms[1].registers > subject.forms[0].registers);
  BOOST_TEST(
      layout_of(subject.emitted.tested.plain, subject.emitted.name) == layout_of(atomic_cubin(), "plain_f32"),
      boost::test_tools::per_element());
}

// It ends in an exception or a patch, and never in a crash or a hang.
BOOST_AUTO_TEST_CASE(a_damaged_cubin_is_declined) {
  const Subject& subject = subject_named("plain_f16");
  std::mt19937 generator(1);
  int declined = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string cubin = subject.emitted.tested.plain;
    for (int flips = 0; flips < 4; ++flips)
      cubin[generator() % cubin.size()] ^= static_cast<char>(1 << generator() % 8);
    try {
      const sass::KernelCubin damaged(cubin, subject.emitted.name);
      const sass::Flow flow(damaged);
      const sass::Outline outline(flow, damaged);
      BOOST_REQUIRE(!damaged.with({{}, 32, 0, 8, {}, {}}, "name").empty());
    } catch (const std::runtime_error&) {
      ++declined;
    }
  }
  BOOST_TEST(declined > 300);
}

}  // namespace detshim::test
