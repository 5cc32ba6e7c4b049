#include <elf.h>
#include <lz4.h>

#include <boost/test/unit_test.hpp>
#include <random>

#include "gpu_code/image.h"
#include "tests/fuzz/readers.h"
#include "tests/support/process.h"

namespace detshim::test {
namespace {

using Kernels = std::map<std::string, ScannedKernel>;

constexpr std::size_t kKernelsInFixture = 37;

Kernels scan(Bytes image, std::optional<int> architecture = {}) {
  Kernels kernels;
  scan_image(
      image, [&](const ScannedKernel& kernel) { kernels[std::string(kernel.symbol)] = kernel; },
      architecture);
  return kernels;
}

std::string_view verdict_of(const ScannedKernel& kernel) {
  return kVerdictNames[static_cast<std::size_t>(kernel.finding.verdict)];
}

void check_fixture(const Kernels& kernels) {
  BOOST_TEST(kernels.size() == kKernelsInFixture);
  for (const auto& [name, kernel] : kernels)
    BOOST_TEST(name.starts_with(verdict_of(kernel)), name << " is " << verdict_of(kernel));
  BOOST_TEST(kernels.at("clean_parameters").parameter_sizes == (std::vector<std::size_t>{1, 3000, 8}));
}

std::string ptx_with(const std::string& body) {
  return "// a\n.version 8.0\n.target sm_90\n.entry k(.param .u64 p) {\n" + body + "\n}\n";
}

std::string lz4_fatbin(const std::string& ptx, std::uint64_t claimed_size) {
  std::string packed(LZ4_compressBound(static_cast<int>(ptx.size())), '\0');
  packed.resize(LZ4_compress_default(ptx.data(), packed.data(), static_cast<int>(ptx.size()),
                                     static_cast<int>(packed.size())));
  const std::array<std::uint64_t, 9> headers{
      64 + packed.size(), 0x40'0101'0001, packed.size(), packed.size(), 90UL << 32, 0, 0x2000, 0,
      claimed_size};
  return std::string(kFatbinMagic) +
         std::string(reinterpret_cast<const char*>(headers.data()), sizeof(headers)) + packed;
}

std::string error_from(Bytes image) {
  try {
    scan(image);
  } catch (const ScanError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace

BOOST_AUTO_TEST_CASE(machine_code_of_an_unknown_generation_is_never_clean) {
  std::string cubin = read_file(DETSHIM_SCAN_FIXTURE ".cubin");
  char& architecture = cubin[offsetof(Elf64_Ehdr, e_flags) + (cubin[EI_ABIVERSION] >= 8 ? 1 : 0)];
  BOOST_REQUIRE(architecture == 90);
  for (const int unknown : {95, 130, 200}) {
    architecture = static_cast<char>(unknown);
    const Kernels kernels = scan(cubin);
    BOOST_TEST(kernels.size() == kKernelsInFixture);
    for (const auto& [name, kernel] : kernels) BOOST_TEST(verdict_of(kernel) != "clean", name);
  }
}

BOOST_AUTO_TEST_CASE(a_kernel_that_watches_memory_may_wait) {
  for (const auto& [build, architecture] :
       {std::pair("generations", 80), {"generations", 90}, {"other_ptx", 100}}) {
    const Kernels kernels = scan(read_file(std::string(DETSHIM_TARGET_KERNELS ".") + build), architecture);
    BOOST_TEST((kernels.at("waits").finding.may_wait && !kernels.at("copies").finding.may_wait),
               architecture);
  }
}

BOOST_AUTO_TEST_CASE(a_loop_whose_compare_and_swap_stands_before_its_arithmetic) {
  const std::string body = R"(
    ld.u32 %old, [%at]; bra sum;
    swap: and.b32 %kept, %old, %mask; or.b32 %new, %kept, %half; atom.cas.b32 %found, [%at], %old, %new;
    setp.eq.s32 %p, %found, %old; mov.u32 %old, %found; @%p ret;
    sum: shl.b32 %wide, %old, 16; add.f32 %total, %wide, %value; shr.u32 %half, %total, 16; bra swap;)";
  BOOST_TEST(verdict_of(scan(ptx_with(body)).at("k")) == "nondeterministic");
}

BOOST_AUTO_TEST_CASE(every_form_of_atomic_gets_its_verdict_on_every_architecture_and_in_ptx) {
  const std::string fatbin = read_file(DETSHIM_SCAN_FIXTURE ".fatbin");
  constexpr int kOnlyPtxRuns = 990;
  for (const int architecture : {DETSHIM_ARCHITECTURES, kOnlyPtxRuns}) {
    BOOST_TEST_INFO_SCOPE("sm_" << architecture);
    check_fixture(scan(fatbin, architecture));
  }
  BOOST_TEST(scan(fatbin, 50).empty());
}

BOOST_AUTO_TEST_CASE(calls_are_followed_in_separately_compiled_code) {
  check_fixture(scan(read_file(DETSHIM_SCAN_FIXTURE ".cubin")));
}

BOOST_AUTO_TEST_CASE(hand_written_ptx) {
  for (const auto& [body, verdict] : std::initializer_list<std::array<const char*, 2>>{
           {"// red.add.f32 [a], b; }\n/* atom.add.f32 { */ ret;", "clean"},
           {".loc 1 2 3\n{ L: @!p red .global .add .f32 [a], b; }", "nondeterministic"},
           {"atom.relaxed.gpu.shared::cta.add.noftz.bf16x2 r, [a], b;", "nondeterministic"},
           {"multimem.ld_reduce.add.f32 r, [a];", "suspect"},
           {"ld.u32 a, [p]; call (b), f, (a); atom.cas.b32 c, [p], a, b;", "suspect"},
           {"ld.u32 a, [p]; call (b), f, (a); add.f32 n, b, v; atom.cas.b32 c, [p], a, n;",
            "nondeterministic"},
           {"ld.u32 r5, [p]; mov.b32 r6, r5; { .reg .b32 r<2>; add.f32 r6, r5, v; } atom.cas.b32 c, [p], r5, "
            "r6;",
            "nondeterministic"},
           {"ld.u32 a, [p]; setp.gt.f32 q, v, a; @q atom.cas.b32 c, [p], a, v;", "clean"},
           {"call f, (a); } .func (.param .b32 r) f(.param .b32 x) { red.add.f64 [a], b;",
            "nondeterministic"},
           {"call r1, (a), proto; } .func g() { red.add.f64 [a], b;", "suspect"},
           {"ret; } .func g() { red.add.f64 [a], b;", "clean"}}) {
    BOOST_TEST(verdict_of(scan(ptx_with(body)).at("k")) == verdict, body);
  }
}

BOOST_AUTO_TEST_CASE(ptx_that_is_too_deep_to_follow_is_not_clean) {
  const std::string body = std::string(100, '{') + "red.add.f32 [a], b;" + std::string(100, '}');
  BOOST_TEST(verdict_of(scan(ptx_with(body)).at("k")) == "suspect");
}

BOOST_AUTO_TEST_CASE(an_array_may_have_its_length_in_hexadecimal) {
  BOOST_TEST(scan(".version 8.0 .entry k(.param .b8 p[0x18]) {}").at("k").parameter_sizes.at(0) == 24);
}

BOOST_AUTO_TEST_CASE(lz4_unpacks_and_bad_images_name_their_fault) {
  const std::string ptx = ptx_with("red.add.f32 [a], b;");
  const std::string fatbin = lz4_fatbin(ptx, ptx.size());
  BOOST_TEST(verdict_of(scan(fatbin).at("k")) == "nondeterministic");
  CHECK_HAS(error_from(lz4_fatbin(ptx, kMaxUnpackedBytes + 1)), "the limit is 512 MiB");
  CHECK_HAS(error_from(lz4_fatbin(ptx, 5)), "will not unpack");
  CHECK_HAS(error_from(fatbin.substr(0, fatbin.size() - 1)), "truncated");
  CHECK_HAS(error_from(ptx.substr(0, ptx.size() - 2)), "truncated");
  CHECK_HAS(error_from(read_file(DETSHIM_SCAN_FIXTURE ".cubin").substr(0, 5000)), "truncated");
}

BOOST_AUTO_TEST_CASE(damaged_input_is_read_or_refused_and_never_anything_else) {
  std::mt19937 generator(1);
  for (const char* path : {DETSHIM_SCAN_FIXTURE ".cubin", DETSHIM_SCAN_FIXTURE ".ptx",
                           DETSHIM_SCAN_FIXTURE ".fatbin", DETSHIM_FORMAT_1_FILE, DETSHIM_REPORT_1_FILE}) {
    const std::string whole = read_file(path);
    BOOST_TEST(fuzz::is_accepted(whole), path);
    int refused = 0;
    for (int round = 0; round < 300; ++round) {
      std::string damaged = whole.substr(0, round % 10 == 0 ? 1 + generator() % whole.size() : whole.size());
      for (int i = 0; i <= round % 20; ++i)
        damaged[generator() % damaged.size()] = static_cast<char>(generator());
      refused += fuzz::is_accepted(damaged) ? 0 : 1;
    }
    BOOST_TEST(refused > 0, path);
  }
}

BOOST_AUTO_TEST_CASE(names_for_people) {
  BOOST_TEST(family_of("_ZN1a12_GLOBAL__N_11kIfEEvPT_") == "a::(anonymous namespace)::k");
  BOOST_TEST(family_of("_ZL1ki") == "k");
  BOOST_TEST(printable("a\x1b[2J\n\xff") == "a\\x1b[2J\\x0a\\xff");
}

}  // namespace detshim::test
