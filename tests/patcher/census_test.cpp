// What becomes of every flagged kernel in a file. TEST_BINARY names one, such as libtorch_cuda.so.
#include <chrono>

#include "gpu_code/image.h"
#include "tests/patcher/emulated_gpu.h"
#include "tests/support/process.h"

namespace detshim::test {
namespace {

class Census {
 public:
  explicit Census(Bytes file) {
    for (std::size_t at = 0; (at = file.find(kFatbinMagic, at)) != Bytes::npos;) {
      const Bytes image = image_at(file.substr(at));
      at += image.size();
      const std::string cubin = cubin_of(image, tested_generation().architecture);
      if (cubin.empty()) continue;
      has_cubin_ = false;
      scan_image(cubin, [&](const ScannedKernel& kernel) {
        if (kernel.finding.verdict == Verdict::nondeterministic) add(cubin, kernel.symbol);
      });
    }
  }

  std::map<std::string, int> outcomes;
  std::vector<double> milliseconds;  // of each patch
  std::vector<std::string> cubins;   // one of each original
  std::string samples;               // one instruction of each opcode with each set of modifiers

 private:
  void add(Bytes cubin, std::string_view kernel) try {
    const auto start = std::chrono::steady_clock::now();
    const rewriter::Emitted emitted = sass::Patcher(cubin, kernel, ptx::Scope::unknown).emit(false);
    milliseconds.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    ++outcomes["patched"];
    if (!std::exchange(has_cubin_, true)) cubins.push_back(emitted.tested.plain);
    const sass::KernelCubin patched(emitted.tested.plain, emitted.name);
    const sass::KernelCubin original(cubin, kernel);
    std::vector<sass::Word> words = patched.words();
    words.erase(words.begin(), words.begin() + std::ssize(original.words()));
    for (const sass::Step& step : sass::Flow(original).steps) words.push_back(step.instruction.word);
    for (const sass::Word word : words) {
      const auto is_zero = [&word](int at) { return word.bits(at, 8) == sass::kZeroRegister ? 1 : 0; };
      if (forms_
              .insert(
                  {word.bits(0, 16), word.bits(72, 32), is_zero(16), is_zero(24), is_zero(32), is_zero(64)})
              .second)
        samples.append(reinterpret_cast<const char*>(&word), sizeof(word));
    }
  } catch (const std::runtime_error& error) {
    ++outcomes[error.what()];
  }

  std::set<std::array<int, 6>> forms_;
  bool has_cubin_ = false;
};

// A listing names only the first register of a pair or a vector.
void check_decoder(const Listed& listed) {
  const sass::Decoded decoded(listed.word, tested_generation());
  std::set<int> named(listed.guard.registers.begin(), listed.guard.registers.end());
  for (const Token& token : listed.operands) named.insert(token.registers.begin(), token.registers.end());
  std::set<int> firsts(decoded.tests.begin(), decoded.tests.end());
  firsts.insert(decoded.conditions.begin(), decoded.conditions.end());
  if (listed.name.ends_with("P2R") || listed.name.ends_with("R2P") || listed.name == "UP2UR") firsts.clear();
  if (decoded.guard) firsts.insert(decoded.guard->predicate);
  for (const sass::Operand& operand :
       {decoded.result, decoded.sources[0], decoded.sources[1], decoded.sources[2]}) {
    if (operand.count > 0 && !operand.is_in_bank()) firsts.insert(operand.first);
  }
  BOOST_TEST((named == firsts), listed.text);
  BOOST_TEST(decoded.bank.has_value() == has(listed.text, "c[0x"), listed.text);
  for (const Token& token : listed.operands) {
    if (token.bank >= 0)
      BOOST_TEST((decoded.bank == token.bank && decoded.offset == token.integer), listed.text);
    if (token.descriptor >= 0) BOOST_TEST(decoded.descriptor.first == token.descriptor, listed.text);
    if (token.has("[")) BOOST_TEST((1 << decoded.scale_log2) == token.scale, listed.text);
  }
  if (listed.name.starts_with("ATOM") || listed.name.starts_with("RED")) {
    const auto is_named = [&](DType type, const char* name) {
      return (decoded.float_type == type) == has(listed.text, name);
    };
    BOOST_TEST((is_named(DType::f16, ".F16") && is_named(DType::bf16, ".BF16") &&
                is_named(DType::f32, ".F32") && is_named(DType::f64, ".F64")),
               listed.text);
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(nvidias_tools_read_patched_kernels_as_detshim_does) {
  const char* path = std::getenv("TEST_BINARY");
  Census census(read_file(path ? path : DETSHIM_PATCHED_KERNELS));
  for (const auto& [outcome, kernels] : census.outcomes) BOOST_TEST_MESSAGE(kernels << ": " << outcome);
  std::vector<double>& times = census.milliseconds;
  BOOST_REQUIRE(!times.empty());
  std::ranges::sort(times);
  BOOST_TEST_MESSAGE("a patch takes " << times[times.size() / 2] << " ms in the median, " << times.back()
                                      << " at most, and over 50 for "
                                      << times.end() - std::ranges::upper_bound(times, 50.0));
  const Listing listing = disassemble({census.samples}).at(0);
  BOOST_TEST_MESSAGE("forms of instruction: " << listing.size());
  for (const Listed& listed : listing) check_decoder(listed);
  const TemporaryFolder folder;
  for (const std::string& cubin : census.cubins) {
    const Output output = run("cuobjdump -elf " + folder.write("kernel.cubin", cubin));
    BOOST_TEST((output.status == 0 && output.err.empty()), output.err);
    BOOST_TEST(has(output.out, "function: detshim_rewritten_"));
  }
}

}  // namespace detshim::test
