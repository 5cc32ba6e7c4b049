#include "rewrite/launch/compiler.h"

#include <bit>
#include <memory>

#include "base/arithmetic.h"
#include "base/declined.h"
#include "base/formatted.h"
#include "base/text.h"
#include "rewrite/launch/registers.h"
#include "runtime/driver.h"

namespace detshim::rewriter {
namespace {

int attribute_of(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  check(driver().FuncGetAttribute(&value, which, function), "read a kernel's attribute");
  return value;
}

int registers_of(CUfunction function) { return attribute_of(function, CU_FUNC_ATTRIBUTE_NUM_REGS); }

// Every block size of the original must stay launchable.
unsigned launchable_registers(CUfunction original) {
  const auto warps =
      ceil_div(std::max(attribute_of(original, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), 1), 4 * kWarp);
  return static_cast<unsigned>(std::min<std::int64_t>(kRegistersInBank / kWarp / warps / 8 * 8, 255));
}

// A light kernel waits on memory, and gains more from a full multiprocessor than it loses to a spill. This
// takes a directive, because a kernel's own overrule the compiler's option.
std::string limit_if_light(CUfunction original, unsigned vector_log2, bool is_grouped) {
  constexpr int kForFullOccupancy = 32;
  if (registers_of(original) > kForFullOccupancy - 4 || vector_log2 > 2) return "";
  const int for_held_sums = vector_log2 == 2 ? 48 : 40;
  return formatted(".maxnreg {}\n", is_grouped ? for_held_sums : kForFullOccupancy);
}

std::string run_compiler(std::string ptx, unsigned registers, unsigned target) {
  std::array<char, 1024> errors{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_MAX_REGISTERS,
                     CU_JIT_TARGET};
  std::array<void*, 4> values{errors.data(), std::bit_cast<void*>(errors.size() - 1),
                              std::bit_cast<void*>(std::size_t{registers}),
                              std::bit_cast<void*>(std::size_t{target})};
  CUlinkState state = nullptr;
  check(driver().LinkCreate(options.size(), options.data(), values.data(), &state),
        "start the driver's compiler");
  const std::unique_ptr<CUlinkState_st, PFN_cuLinkDestroy_v5050> owned(state, driver().LinkDestroy);
  void* cubin = nullptr;
  std::size_t size = 0;
  CUresult status = driver().LinkAddData(state, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "detshim", 0,
                                         nullptr, nullptr);
  if (status == CUDA_SUCCESS) status = driver().LinkComplete(state, &cubin, &size);
  const std::string_view log = errors.data();
  if (status != CUDA_SUCCESS && !log.empty())
    throw Declined(formatted("the driver will not compile it: {}", log.substr(0, log.find('\n'))));
  check(status, "compile it");
  return {static_cast<const char*>(cubin), size};
}

}  // namespace

Traits::Traits(CUfunction original)
    : source_architecture(attribute_of(original, CU_FUNC_ATTRIBUTE_PTX_VERSION)) {
  if (const int width = attribute_of(original, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)) {
    cluster = {width, attribute_of(original, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
               attribute_of(original, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
  }
}

std::string compile(const Emitted& code, const std::string& text, Form form, CUfunction original,
                    const CodeCache& cache) {
  constexpr unsigned kThisArchitectureOnly = 0x10000;
  constexpr unsigned kThisFamilyOnly = 0x20000;
  if (code.patched_registers > 0) return text;
  if (Traits(original).source_architecture < code.architecture)
    throw Declined("its machine code was made from PTX for another architecture than the PTX at hand");
  const unsigned target = architecture_of(current_device()) + (code.suffix == 'a'   ? kThisArchitectureOnly
                                                               : code.suffix == 'f' ? kThisFamilyOnly
                                                                                    : 0);
  // The sliced kernel's limit is no directive, because the functions that it calls must keep to it too.
  constexpr unsigned kForSlices = 64;
  const unsigned registers =
      form == Form::sliced ? kForSlices
                           : std::min(launchable_registers(original),
                                      code.blocks_wait ? registers_taken(registers_of(original)) : UINT_MAX);
  const std::string ptx =
      replaced(text, kMoreDirectives,
               code.blocks_wait ? formatted(".maxnreg {}\n", registers)
                                : limit_if_light(original, code.vector_log2, form == Form::grouped));
  const std::string key = formatted("{} {} {}\n{}", driver_identity(), target, registers, ptx);
  auto cubin = cache.find(key);
  if (!cubin) cache.keep(key, cubin.emplace(run_compiler(ptx, registers, target)));
  return *cubin;
}

Loaded load(const Emitted& code, const std::string& name, const std::string& cubin, CUfunction original,
            std::int64_t shared_limit) {
  const Driver& cu = driver();
  Loaded loaded;
  CUmodule module = nullptr;
  check(cu.ModuleLoadData(&module, cubin.data()), "load it");
  check(cu.ModuleGetFunction(&loaded.function, module, name.c_str()), "load it");
  const int registers = registers_of(loaded.function);
  // With fewer, a patch would fault or overwrite another warp's registers.
  if (registers < code.patched_registers) throw Declined("the driver did not load it as it was patched");
  const int most =
      static_cast<int>(shared_limit) - attribute_of(loaded.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  loaded.most_shared_bytes = most;
  loaded.warps_in_multiprocessor = warps_that_fit(registers);
  check(cu.FuncSetAttribute(loaded.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most),
        "set it up");
  for (const auto which :
       {CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH}) {
    if (const int value = attribute_of(original, which); value != attribute_of(loaded.function, which))
      check(cu.FuncSetAttribute(loaded.function, which, value), "set it up");
  }
  return loaded;
}

}  // namespace detshim::rewriter
