// The generator's kernels without their PTX, patched, in the emulator.
#include <list>

#include "base/declined.h"
#include "tests/generated/generator.h"
#include "tests/patcher/emulated_gpu.h"

namespace detshim::test {
namespace {

// Those for bfloat16 and for more than a word came with sm_90.
bool has_its_atomics(const Generated& kernel) {
  return is_hopper() ||
         (kernel.type != DType::bf16 && (kernel.width() == 1 || kernel.width() * size_of(kernel.type) == 4));
}

struct Program {
  explicit Program(unsigned seed) : kernel(seed) {
    kernel.blocks = std::min(kernel.blocks, 2);
    cubin = kernel.cubin(tested_generation().architecture);
  }

  // As tests/generated/probe.cpp lays it out.
  std::string run(Form form, EmulatedGpu& gpu) const {
    gpu.blocks = kernel.blocks;
    gpu.threads = Generated::kThreads;
    gpu.is_one_allocation = kernel.is_in_one_allocation;
    std::vector<double> ids(kernel.values());
    std::vector<double> addends(kernel.values());
    for (int i = 0; i < kernel.values(); ++i) {
      ids[i] = kernel.id_of(i);
      addends[i] = 1 + (i * 0x9e3779b1U >> 31);
    }
    std::vector<double> start(kernel.elements());
    for (int slot = 0; slot < kernel.slots() && kernel.fields > kernel.width(); ++slot)
      start[Generated::kMargin + (slot + 1) * kernel.fields - 1] = 1;
    const int size = size_of(kernel.type);
    const auto ids_at = gpu.upload(DType::i32, ids);
    const auto array = gpu.upload(kernel.type, start);
    if (kernel.is_in_variable()) gpu.variable = {array, array + start.size() * size};
    const auto out = array + Generated::kMargin * size;
    const auto data = gpu.upload(kernel.type, addends);
    const auto table = gpu.allocate(16);
    gpu.memory(table, out) = gpu.memory(table + 8, out) = out;
    gpu.launch(subject.value(), form,
               {out, out + kernel.view_shift() * size, table, ids_at, data,
                gpu.allocate(4 * (kernel.slots() + ids.size())), gpu.allocate(8 * kernel.slots()),
                gpu.upload(DType::i32, {0, 2}), ids.size()},
               kernel.seed);
    return gpu.contents();
  }

  Generated kernel;
  std::string cubin;
  std::optional<Subject> subject;
};

}  // namespace

BOOST_AUTO_TEST_CASE(each_generated_kernel_gives_the_originals_bits_or_is_declined_or_stopped) {
  using Duty = Generated::Duty;
  const char* wanted = std::getenv("TEST_KERNELS");
  const unsigned count = wanted ? std::stoul(wanted) : 150;
  std::list<Program> programs;
  std::vector<Subject*> subjects;
  std::map<std::string, unsigned> shares;
  for (unsigned seed = 0; seed < count; ++seed) {
    if (!has_its_atomics(Generated(seed))) continue;
    Program& program = programs.emplace_back(seed);
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    try {
      subjects.push_back(&program.subject.emplace(program.cubin, program.kernel.name()));
      BOOST_TEST((program.kernel.duty() != Duty::decline || program.kernel.may_stop_if_patched()));
    } catch (const Declined& declined) {
      BOOST_TEST(!program.kernel.must_be_patched(), declined.what());
      ++shares[std::string("declined: ") + declined.what()];
    }
  }
  Subject::list(subjects);
  for (const Program& program : programs) {
    if (!program.subject) continue;
    const Generated& kernel = program.kernel;
    BOOST_TEST_INFO_SCOPE("seed " << kernel.seed << ", observer " << static_cast<int>(kernel.observer));
    try {
      std::array<EmulatedGpu, 2> gpus;
      const bool is_same = program.run(Form::original, gpus[0]) ==
                           program.run(kernel.seed % 2 == 0 ? Form::tested : Form::spilling, gpus[1]);
      const std::set<rewriter::Failure> failures = gpus[1].failures();
      const bool has_stopped = failures.contains(rewriter::Failure::missed_sum);
      // What an early load sees follows the order.
      if (kernel.observer != Generated::Observer::early_load)
        BOOST_TEST((has_stopped ? kernel.may_stop_if_patched() : is_same));
      if (kernel.duty() == Duty::rewrite) BOOST_TEST(failures.empty());
      if (kernel.observer == Generated::Observer::early_load) BOOST_TEST(!failures.empty());
      ++shares[has_stopped ? "stopped" : failures.empty() ? "fixed" : "named as not fixed"];
    } catch (const Declined& declined) {
      BOOST_TEST(!kernel.must_be_patched(), declined.what());
      ++shares["declined at launch"];
    } catch (const std::runtime_error& error) {
      BOOST_ERROR(error.what());
    }
  }
  for (const auto& [outcome, kernels] : shares)
    BOOST_TEST_MESSAGE(outcome << ": " << kernels << " of " << programs.size());
  BOOST_TEST((shares["fixed"] > programs.size() / 4 && shares["named as not fixed"] > 0));
}

}  // namespace detshim::test
