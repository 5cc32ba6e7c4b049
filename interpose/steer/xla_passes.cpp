// A pass asks a virtual function of its own about each instruction. JAX's XLA exports nothing that could be
// interposed, so that function is replaced in the two classes' tables.
#include "interpose/steer/xla_passes.h"

#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>

#include "base/lasting.h"
#include "interpose/report/log.h"
#include "interpose/steer/own_symbols.h"
#include "runtime/driver.h"

namespace detshim {
namespace {

// Member functions, with `this` first. A name has the types of the parameters in it, and the ABI of a string.
using Matches = bool (*)(void* pass, void* instruction);
using Print = std::string (*)(const void*);

struct XlaSymbols {
  void** sorting_table;
  Matches sorting_matches;
  void** looping_table;
  Matches looping_matches;
  Print print_instruction;
  Print print_computation;
  const void* (*operand)(const void* instruction, long number);
  const void* (*combiner)(const void* instruction);
  long (*count_indices)(const void* scatter);
  const void* optimize_for_gpu;
};

constexpr const char* kOptimizeForGpu =
    "_ZN3xla3gpu11GpuCompiler12RunHloPassesESt10unique_ptrINS_9HloModuleESt14default_deleteIS3_EEPN15stream_"
    "executor14StreamExecutorERKNS_8Compiler14CompileOptionsE";

constexpr std::array kXlaSymbolNames{
    "_ZTVN3xla26ScatterDeterminismExpanderE",
    "_ZN3xla26ScatterDeterminismExpander25InstructionMatchesPatternEPNS_14HloInstructionE",
    "_ZTVN3xla15ScatterExpanderE",
    "_ZN3xla15ScatterExpander25InstructionMatchesPatternEPNS_14HloInstructionE",
    "_ZNK3xla14HloInstruction8ToStringB5cxx11Ev",
    "_ZNK3xla14HloComputation8ToStringB5cxx11Ev",
    "_ZNK3xla14HloInstruction7operandEl",
    "_ZNK3xla14HloInstruction8to_applyEv",
    "_ZN3xla19ScatterIndicesCountEPKNS_21HloScatterInstructionE",
    kOptimizeForGpu};

struct Xla : XlaSymbols {
  Rewriting rewriting;
};

// A process can hold TensorFlow's XLA and JAX's.
struct SteeredXlas {
  std::mutex mutex;
  std::map<std::uintptr_t, Xla> by_end;  // of the module
};

SteeredXlas& steered_xlas() { return immortal<SteeredXlas>(); }

Xla xla_of(const void* pass) {
  const std::scoped_lock lock(steered_xlas().mutex);
  return steered_xlas().by_end.upper_bound(*static_cast<const std::uintptr_t*>(pass))->second;
}

// XLA may also compile where there is no GPU to ask.
bool gpus_round_to_bfloat16() {
  constexpr int kAmpere = 80;
  try {
    return std::ranges::all_of(visible_architectures(),
                               [](int architecture) { return architecture >= kAmpere; });
  } catch (const std::runtime_error&) {
    return false;
  }
}

ScatterForm form_of(const Xla& xla, const void* scatter) {
  constexpr std::size_t kMostFrames = 64;
  const auto is_gpus = [&xla](const void* frame) {
    return _Unwind_FindEnclosingFunction(const_cast<void*>(frame)) == xla.optimize_for_gpu;
  };
  ScatterForm form = ScatterForm::as_flagged;
  best_effort([&] {
    // The looping pass serves the CPU too.
    if (std::ranges::none_of(stack_frames(kMostFrames), is_gpus)) return;
    form = form_for({xla.print_instruction(scatter), xla.print_instruction(xla.operand(scatter, 2)),
                     xla.print_computation(xla.combiner(scatter)), xla.count_indices(scatter)},
                    {xla.rewriting.is_on, gpus_round_to_bfloat16(), xla.rewriting.complex});
  });
  return form;
}

// These two ask XLA first, so only a scatter gets further.
bool is_sorted_by_xla(void* pass, void* instruction) {
  const Xla xla = xla_of(pass);
  if (!xla.sorting_matches(pass, instruction)) return false;
  const ScatterForm form = form_of(xla, instruction);
  return form == ScatterForm::as_flagged || form == ScatterForm::sorted;
}

bool is_looped_by_xla(void* pass, void* instruction) {
  const Xla xla = xla_of(pass);
  if (!xla.looping_matches(pass, instruction)) return false;
  // A loop of one turn is the best code for a scatter, with or without the flag.
  if (xla.count_indices(instruction) <= 1) return true;
  const ScatterForm form = form_of(xla, instruction);
  return form == ScatterForm::as_flagged || form == ScatterForm::loop;
}

// Null unless the table has the function, which also shows that the symbols belong to what is loaded.
void** slot_of(Matches function, void** table, const Module& module) {
  constexpr std::ptrdiff_t kLongestTable = 32;
  const auto* start = reinterpret_cast<const char*>(table);
  for (const std::string_view segment : module.variables) {
    if (start < segment.begin() || start >= segment.end()) continue;
    void** end = table + std::min<std::ptrdiff_t>(kLongestTable, (segment.end() - start) / sizeof(void*));
    void** slot = std::find(table, end, reinterpret_cast<void*>(function));
    if (slot != end) return slot;
  }
  return nullptr;
}

bool replace_in_table(void** slot, Matches function, const Module& module) {
  const auto page_bytes = static_cast<std::uintptr_t>(getpagesize());
  auto* page = std::bit_cast<char*>(std::bit_cast<std::uintptr_t>(slot) / page_bytes * page_bytes);
  // The loader protects whole pages only, and the last may hold variables too.
  const bool is_protected =
      page + page_bytes > module.relocated.begin() && page + page_bytes <= module.relocated.end();
  if (mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0) return false;
  std::atomic_ref(*slot).store(reinterpret_cast<void*>(function));
  if (is_protected) mprotect(page, page_bytes, PROT_READ);
  return true;
}

}  // namespace

bool steer_scatter_passes(const Module& module, Rewriting rewriting) {
  const std::vector<void*> found = own_symbols(module, kXlaSymbolNames);
  if (found.empty()) return false;
  std::array<void*, kXlaSymbolNames.size()> addresses{};
  std::ranges::copy(found, addresses.begin());
  const auto xla = std::bit_cast<XlaSymbols>(addresses);
  const std::scoped_lock lock(steered_xlas().mutex);
  if (slot_of(is_sorted_by_xla, xla.sorting_table, module)) return true;
  void** sorting = slot_of(xla.sorting_matches, xla.sorting_table, module);
  void** looping = slot_of(xla.looping_matches, xla.looping_table, module);
  if (!sorting || !looping) return false;
  steered_xlas().by_end.insert_or_assign(module.end, Xla{xla, rewriting});
  // In this order, because what the sorting pass alone spared would become a far slower loop.
  return replace_in_table(looping, is_looped_by_xla, module) &&
         replace_in_table(sorting, is_sorted_by_xla, module);
}

}  // namespace detshim
