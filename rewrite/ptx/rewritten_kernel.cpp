#include "rewrite/ptx/rewritten_kernel.h"

#include <fmt/format.h>

#include <bit>

#include "rewrite/accumulate/table.h"

namespace detshim::rewriter {
namespace {

bool is_one_dimensional(const CUlaunchConfig& config) {
  const auto shapes_the_grid = [](const CUlaunchAttribute& attribute) {
    return attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE
               ? attribute.value.cooperative != 0
               : attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && attribute.value.clusterDim.x > 1;
  };
  return config.gridDimY == 1 && config.gridDimZ == 1 && config.blockDimY == 1 && config.blockDimZ == 1 &&
         std::ranges::none_of(std::span(config.attrs, config.numAttrs), shapes_the_grid);
}

// Returns the grid's size. Each of its two parts has no more blocks than the GPU holds `at_once`, and the
// second has as many warps for each desk.
unsigned fit_to_gpu(Grouping& grouping, unsigned threads, unsigned at_once) {
  grouping.listing_blocks = std::min(grouping.listing_blocks, at_once);
  const unsigned warps_in_block = threads / kWarp;
  const unsigned rounds = std::max(at_once * warps_in_block / Grouping::kDesks, 1U);
  return grouping.listing_blocks +
         std::min(rounds * Grouping::kDesks, 1U << grouping.groups_log2) / warps_in_block;
}

std::optional<Span> allocation_at(Word address) {
  Word begin = 0;
  std::size_t bytes = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, 2> values{&begin, &bytes};
  check(driver().PointerGetAttributes(attributes.size(), attributes.data(), values.data(), address),
        "look a pointer up");
  return bytes == 0 ? std::nullopt : std::optional(Span{begin, begin + bytes});
}

}  // namespace

RewrittenKernel::RewrittenKernel(const ptx::Module& module, const ptx::Deferral& plan)
    : code_(emit(module, plan)), windows_(plan), variables_(plan.variables.begin(), plan.variables.end()) {
  for (const ptx::SharedSums& sums : plan.shared) arrays_.push_back({sums.bytes, sums.type});
  if (!code_.tested.grouped.empty()) guess_.emplace(plan);
}

// The forms load together, because a program may count on a kernel that has run once to need no more loading.
// No lock is held meanwhile. Threads that race each load their own.
const RewrittenKernel::InContext& RewrittenKernel::loaded_in(const DeviceContext& context,
                                                             CUfunction original, bool with_untested,
                                                             const CodeCache& cache,
                                                             BeforeLoad before) const {
  const std::pair key(context.id(), Traits(original));
  std::unique_lock lock(mutex_);
  if (const auto found = loaded_.find(key); found != loaded_.end()) return found->second;
  lock.unlock();
  InContext all;
  std::vector<std::pair<Loaded*, std::string>> cubins;
  const auto compile_forms = [&](const Forms<std::string>& texts, Forms<Loaded>& into) {
    cubins.emplace_back(&into.plain, compile(code_, texts, false, original, cache));
    if (guess_ && key.second.cluster[0] == 0)
      cubins.emplace_back(&into.grouped, compile(code_, texts, true, original, cache));
  };
  // The first form will do if a later one fails.
  const auto attempt = [&all](const auto& steps) {
    try {
      steps();
    } catch (const std::runtime_error& error) {
      all.failure = error.what();
    }
  };
  attempt([&] {
    compile_forms(code_.tested, all.tested);
    if (with_untested && !code_.untested.plain.empty()) compile_forms(code_.untested, all.untested);
  });
  if (!cubins.empty()) before();
  attempt([&] {
    for (const auto& [place, cubin] : cubins)
      *place = rewriter::load(code_, cubin, original, context.shared_limit());
  });
  lock.lock();
  return loaded_.try_emplace(key, std::move(all)).first->second;
}

void RewrittenKernel::load(const DeviceContext& context, CUfunction original, const CodeCache& cache,
                           BeforeLoad before) const {
  const RelaxedCapture relaxed;
  loaded_in(context, original, false, cache, before);
}

std::vector<Span> RewrittenKernel::variables_of(CUfunction original) const {
  std::vector<Span> spans;
  for (const std::string& variable : variables_) {
    CUmodule module = nullptr;
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    if (driver().FuncGetModule(&module, original) != CUDA_SUCCESS ||
        driver().ModuleGetGlobal(&address, &bytes, module, variable.c_str()) != CUDA_SUCCESS) {
      throw Declined(fmt::format("the driver does not show its variable {}", variable));
    }
    spans.push_back({address, address + bytes});
  }
  return spans;
}

std::optional<Grouping> RewrittenKernel::grouping_for(const Request& request, const Pool& pool,
                                                      const Job& job) const {
  const CUlaunchConfig& config = request.config;
  if (!guess_ || !is_one_dimensional(config)) return std::nullopt;
  const auto grouping = pool.grouping_for(job, config.gridDimX, config.blockDimX);
  return grouping && guess_->warps_add_to_stretches(request.parameters, config.blockDimX) ? grouping
                                                                                          : std::nullopt;
}

Substitute RewrittenKernel::substitute(DeviceContext& context, const Request& request, const CodeCache& cache,
                                       BeforeLoad before, unsigned number) const {
  if (has_given_up_.load()) throw Declined("an earlier launch of it raced with its own sums");
  const RelaxedCapture relaxed;
  const std::vector<Span> variables = variables_of(request.function);
  const Windows::Ranges windows = windows_.ranges_in({request.parameters, variables, allocation_at});
  const InContext& all = loaded_in(context, request.function, !windows.need_tests, cache, before);
  const Forms<Loaded>& forms = !windows.need_tests && all.untested.plain.function ? all.untested : all.tested;
  if (!forms.plain.function) throw Declined(all.failure);
  // After the load, because making it can wait for the GPU too.
  const Pool& pool = Pool::of(context);
  const CUlaunchConfig& config = request.config;
  Substitute result{.blocks = config.gridDimX,
                    .fold = context.kernel({"fold"}),
                    .fold_blocks = pool.fold_blocks(),
                    .fold_params = pool.new_job(number, code_.vector_log2, request.stamp)};
  const Job& job = result.fold_params.job;
  auto grouping = forms.grouped.function ? grouping_for(request, pool, job) : std::nullopt;
  const Loaded& loaded = grouping ? forms.grouped : forms.plain;
  result.function = loaded.function;
  if (grouping) {
    const unsigned blocks_in_one = std::max(loaded.warps_in_multiprocessor * kWarp / config.blockDimX, 1U);
    result.blocks = fit_to_gpu(*grouping, config.blockDimX, blocks_in_one * context.multiprocessors());
    result.fold_params.progress = grouping->progress;
  }
  const auto start = std::bit_cast<std::array<Word, sizeof(Extra) / sizeof(Word)>>(
      Extra{job, grouping.value_or(Grouping{}), std::bit_cast<Word>(request.function), config.gridDimX,
            config.sharedMemBytes});
  result.extra.assign(start.begin(), start.end());

  std::size_t end = config.sharedMemBytes;
  for (const Array& array : arrays_) {
    const std::size_t bytes = array.bytes > 0 ? array.bytes : config.sharedMemBytes;
    const std::size_t limbs = ceil_div(static_cast<std::int64_t>(end), kVectorBytes) * kVectorBytes;
    result.extra.insert(result.extra.end(), {bytes, limbs});
    end = limbs + bytes / size_of(array.type) * limbs_of(static_cast<PageKind>(array.type)) * sizeof(int);
  }
  if (end > loaded.most_shared_bytes) throw Declined("its exact sums do not fit in shared memory");
  result.shared_bytes = static_cast<unsigned>(end);

  for (const Span variable : variables) result.extra.push_back(variable.begin);
  for (const Range range : windows.each) result.extra.push_back(std::bit_cast<Word>(range));
  for (const void* parameter : request.parameters) result.parameters.push_back(const_cast<void*>(parameter));
  result.parameters.push_back(result.extra.data());
  return result;
}

}  // namespace detshim::rewriter
