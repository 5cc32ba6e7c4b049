// An XLA with the two passes that make scatters deterministic. It prints its flags, and then which pass takes
// a scatter whose text is in the environment.
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

// What detshim looks up must not be inlined, merged or static.
// NOLINTBEGIN(clang-diagnostic-unknown-attributes,*-member-functions-to-static)
#define KEPT [[gnu::noipa]]

namespace stream_executor {
struct StreamExecutor;
}

namespace xla {

struct HloComputation {
  [[nodiscard]] KEPT std::string ToString() const;
};

struct HloInstruction {
  [[nodiscard]] KEPT std::string ToString() const;
  [[nodiscard]] KEPT const HloInstruction* operand(long number) const;
  [[nodiscard]] KEPT const HloComputation* to_apply() const;

  const char* variable;
};

std::string HloComputation::ToString() const { return std::getenv("FAKE_COMBINER"); }
std::string HloInstruction::ToString() const { return std::getenv(variable); }

const HloInstruction* HloInstruction::operand(long number) const {
  static constexpr HloInstruction kUpdates{"FAKE_UPDATES"};
  return number == 2 ? &kUpdates : nullptr;
}

const HloComputation* HloInstruction::to_apply() const {
  static constexpr HloComputation kCombiner;
  return &kCombiner;
}

struct HloScatterInstruction;

KEPT long ScatterIndicesCount(const HloScatterInstruction*) {
  const char* count = std::getenv("FAKE_INDICES");
  return count ? std::stol(count) : 2;
}

struct Pass {
  virtual ~Pass() = default;
  virtual bool InstructionMatchesPattern(HloInstruction*) = 0;
};

struct ScatterDeterminismExpander : Pass {
  KEPT bool InstructionMatchesPattern(HloInstruction*) override;
};

struct ScatterExpander : Pass {
  KEPT bool InstructionMatchesPattern(HloInstruction*) override;
};

bool ScatterDeterminismExpander::InstructionMatchesPattern(HloInstruction*) { return true; }
bool ScatterExpander::InstructionMatchesPattern(HloInstruction*) { return true; }

KEPT void run(const char* name, Pass&& pass) {
  HloInstruction scatter{"FAKE_SCATTER"};
  std::printf(", %s %s", name, pass.InstructionMatchesPattern(&scatter) ? "expands" : "spares");
}

struct HloModule {};

struct Compiler {
  struct CompileOptions {};
};

namespace gpu {

struct GpuCompiler {
  KEPT int RunHloPasses(std::unique_ptr<HloModule>, stream_executor::StreamExecutor*,
                        const Compiler::CompileOptions&);
};

int GpuCompiler::RunHloPasses(std::unique_ptr<HloModule>, stream_executor::StreamExecutor*,
                              const Compiler::CompileOptions&) {
  run("sorting", ScatterDeterminismExpander());
  run("looping", ScatterExpander());
  return 0;
}

}  // namespace gpu
}  // namespace xla

extern "C" {

[[gnu::visibility("default")]] const char* known_flags() {
  return "xla_gpu_deterministic_ops\0xla_gpu_enable_scatter_determinism_expander";
}

[[gnu::visibility("default")]] int enter() {
  const char* flags = std::getenv("XLA_FLAGS");
  std::printf("[%s]", flags ? flags : "unset");
  xla::gpu::GpuCompiler().RunHloPasses(nullptr, nullptr, {});
  xla::run("the CPU's", xla::ScatterExpander());
  return std::puts("") < 0;
}

}  // extern "C"
// NOLINTEND(clang-diagnostic-unknown-attributes,*-member-functions-to-static)
