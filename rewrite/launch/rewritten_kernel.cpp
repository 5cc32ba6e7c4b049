#include "rewrite/launch/rewritten_kernel.h"

#include <bit>

#include "base/formatted.h"
#include "base/raise_to.h"
#include "rewrite/accumulate/launch_ids.h"
#include "runtime/functions.h"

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

Word launch_id_on(const Queue& queue) {
  if (!queue.makes_graph()) return launch_id_for(queue.stream());
  // An executable draws its own when it is made, so only a node that goes straight into one has to hold it.
  if (!queue.recording()) return *hold_launch_id();
  auto& held = queue.recording()->memory.launch_id;
  if (!held) held = hold_launch_id();
  return *held;
}

// In plain stream order, so that the flush kernel before it is done with its cached tags.
std::vector<CUlaunchAttribute> in_stream_order(std::span<const CUlaunchAttribute> given) {
  std::vector<CUlaunchAttribute> attributes(given.begin(), given.end());
  std::erase_if(attributes, [](const CUlaunchAttribute& attribute) {
    return attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  });
  return attributes;
}

std::vector<void*> parameters_with(const Request& request, std::vector<Word>& extra) {
  std::vector<void*> parameters(request.launch.parameters,
                                request.launch.parameters + request.parameters.size());
  parameters.push_back(extra.data());
  return parameters;
}

// The sliced kernel counts the original's warps in 31 bits, and a graph's node may have no room for it.
bool has_room_to_redo(const Queue& queue, const CUlaunchConfig& config) {
  return is_one_dimensional(config) && config.gridDimX * ceil_div(config.blockDimX, kWarp) <= INT_MAX &&
         (!queue.recording() || queue.recording()->may_use_scratch);
}

// The part that is the same for each launch.
Survey survey_of(const ptx::Deferral& plan) {
  Survey survey{};
  survey.step = narrowest_sum_of(plan);
  for (const auto& [index, change] : plan.changes) {
    if (change.shared) survey.reused = plan.shared[*change.shared].type;
    if (change.global && change.kind == ptx::Change::Kind::load) survey.reused = change.global;
    if (change.is_update() && !change.global && !change.shared) survey.assigns = true;
  }
  return survey;
}

}  // namespace

RewrittenKernel::RewrittenKernel(Emitted code, const ptx::Deferral& plan)
    : code_(std::move(code)),
      narrowest_sum_(narrowest_sum_of(plan)),
      is_scatter_(plan.scope == ptx::Scope::scatter),
      windows_(plan),
      variables_(plan.variables.begin(), plan.variables.end()) {
  for (const ptx::SharedSums& sums : plan.shared) arrays_.push_back({sums.bytes, sums.type});
  if (!code_.tested.grouped.empty()) guess_.emplace(plan);
  if (!code_.metered.empty()) blank_survey_ = survey_of(plan);
  for (const ptx::Origin& origin : plan.written) written_.emplace_back(plan, origin);
}

std::string RewrittenKernel::sliced_name() const {
  return std::string(kSlicedPrefix).append(code_.name, kNamePrefix.size());
}

// The variants load together, because a program may count on a kernel that has run once to need no more
// loading. No lock is held meanwhile. Threads that race each load their own.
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
  const auto compile_variants = [&](const Variants<std::string>& texts, Variants<Loaded>& into) {
    cubins.emplace_back(&into.plain, compile(code_, texts.plain, Form::plain, original, cache));
    if (guess_ && key.second.cluster[0] == 0)
      cubins.emplace_back(&into.grouped, compile(code_, texts.grouped, Form::grouped, original, cache));
  };
  // The first variant will do if a later one fails.
  const auto attempt = [&all](const auto& steps) {
    try {
      steps();
    } catch (const std::runtime_error& error) {
      all.failure = error.what();
    }
  };
  attempt([&] {
    compile_variants(code_.tested, all.tested);
    if (with_untested && !code_.untested.plain.empty()) compile_variants(code_.untested, all.untested);
    if (!code_.metered.empty())
      cubins.emplace_back(&all.metered, compile(code_, code_.metered, Form::plain, original, cache));
    if (!code_.sliced.empty() && (with_untested || code_.untested.plain.empty()) &&
        key.second.cluster[0] == 0)
      cubins.emplace_back(&all.sliced, compile(code_, code_.sliced, Form::sliced, original, cache));
  });
  if (!cubins.empty()) before();
  attempt([&] {
    for (const auto& [place, cubin] : cubins)
      *place = rewriter::load(code_, place == &all.sliced ? sliced_name() : code_.name, cubin, original,
                              context.shared_limit());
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
      throw Declined(formatted("the driver does not show its variable {}", variable));
    }
    spans.push_back({address, address + bytes});
  }
  return spans;
}

std::optional<Grouping> RewrittenKernel::grouping_for(const Request& request, const Table& table,
                                                      const Job& job) const {
  const CUlaunchConfig& config = request.launch.config;
  // Guessing takes too long for a small launch.
  if (!guess_ || !is_one_dimensional(config) ||
      !table.grouping_for(job, config.gridDimX, config.blockDimX, kWarp))
    return std::nullopt;
  const unsigned threads = guess_->threads_in_stretch(request.parameters, config.blockDimX);
  return threads == 0 ? std::nullopt : table.grouping_for(job, config.gridDimX, config.blockDimX, threads);
}

// How many its updates can reach. XLA's lie somewhere in its pool, and must repeat even in a table that
// another stream has filled.
std::optional<std::size_t> RewrittenKernel::pages_in(const Windows::Ranges& windows,
                                                     const Memory& memory) const {
  if (is_scatter_) return std::nullopt;
  std::size_t bytes = windows.added_bytes;
  for (const Source& source : windows.each.empty() ? std::span(written_) : std::span<const Source>()) {
    if (source.kind == ptx::Origin::Kind::unknown) return std::nullopt;
    const Span array = source.array_in(memory);
    bytes += allocation_at(array.begin).value_or(array).end - array.begin;
  }
  return bytes / (narrowest_sum_ << kPageLog2) + 1;
}

RewrittenKernel::Sequel RewrittenKernel::launch(Queue& queue, const Request& request,
                                                const Meter* meter) const {
  if (has_given_up_.load()) throw Declined("an earlier launch of it raced with its own sums");
  const Word launch_id = launch_id_on(queue);
  const RelaxedCapture relaxed;
  DeviceContext& context = queue.context();
  CUfunction original = function_of(request.launch.handle, request.is_function);
  const std::vector<Span> variables = variables_of(original);
  const Memory memory{request.parameters, variables, allocation_at};
  const Windows::Ranges windows = windows_.ranges_in(memory);
  const InContext& all =
      loaded_in(context, original, !windows.need_tests, request.cache, request.before_load);
  const Variants<Loaded> variants = meter ? Variants<Loaded>{all.metered}
                                    : !windows.need_tests && all.untested.plain.function ? all.untested
                                                                                         : all.tested;
  if (!variants.plain.function) throw Declined(all.failure);
  // After the load, because making it can wait for the GPU too.
  const Table& table = Table::of(context);
  FlushParams flush = table.new_job(request.number, code_.vector_log2, launch_id);
  const CUlaunchConfig& given = request.launch.config;
  const std::optional<std::size_t> pages = pages_in(windows, memory);
  // A variant that tests its windows may add at once, and a second run would add that again.
  const bool is_redoable = all.sliced.function && !meter && !windows.need_tests && table.allows_redoing() &&
                           (!pages || table.may_overflow(*pages)) && has_room_to_redo(queue, given);
  if (is_redoable) flush.job.kernel |= Job::kCanBeRedone;
  if (pages && !is_redoable) raise_to(scratch_wanted_, table.scratch_for(*pages));
  CUlaunchConfig config = given;
  auto grouping = variants.grouped.function ? grouping_for(request, table, flush.job) : std::nullopt;
  const Loaded& loaded = grouping ? variants.grouped : variants.plain;
  if (given.blockDimX * given.blockDimY * given.blockDimZ > loaded.warps_in_multiprocessor * kWarp)
    throw Declined("its block would no longer fit in the registers");
  if (grouping) {
    const unsigned blocks_in_one = std::max(loaded.warps_in_multiprocessor * kWarp / given.blockDimX, 1U);
    config.gridDimX = fit_to_gpu(*grouping, given.blockDimX, blocks_in_one * context.multiprocessors());
    flush.progress = grouping->progress;
  }
  if (meter) grouping = std::bit_cast<Grouping>(*meter);
  const auto start = std::bit_cast<std::array<Word, sizeof(Extra) / sizeof(Word)>>(
      Extra{flush.job, grouping.value_or(Grouping{}), std::bit_cast<Word>(original), given.gridDimX,
            given.sharedMemBytes});
  std::vector<Word> extra(start.begin(), start.end());

  const SharedLayout shared =
      code_.patched_registers > 0 && !arrays_.empty()
          ? SharedLayout::of_patch(arrays_[0].type, context.shared_limit() - loaded.most_shared_bytes,
                                   given.sharedMemBytes)
          : SharedLayout::of_ptx(arrays_, given.sharedMemBytes);
  if (shared.dynamic_bytes > loaded.most_shared_bytes)
    throw Declined("its exact sums do not fit in shared memory");
  config.sharedMemBytes = static_cast<unsigned>(shared.dynamic_bytes);
  extra.insert(extra.end(), shared.words.begin(), shared.words.end());

  for (const Span variable : variables) extra.push_back(variable.begin);
  for (const Range range : windows.each) extra.push_back(std::bit_cast<Word>(range));
  std::vector<CUlaunchAttribute> attributes = in_stream_order(request.launch.attributes());
  config.attrs = attributes.data();
  config.numAttrs = static_cast<unsigned>(attributes.size());
  queue.launch(loaded.function, config, parameters_with(request, extra).data());
  if (!is_redoable) return {flush};
  const Grouping blocks{nullptr, given.gridDimX, static_cast<std::uint16_t>(given.blockDimX), 0, 0, 0};
  std::ranges::copy(std::bit_cast<std::array<Word, sizeof(Grouping) / sizeof(Word)>>(blocks),
                    extra.begin() + offsetof(Extra, grouping) / sizeof(Word));
  return {flush, all.sliced.function, std::move(extra)};
}

void RewrittenKernel::enqueue(Queue& queue, const Request& request, const Meter* meter) const {
  Sequel sequel{};
  try {
    sequel = launch(queue, request, meter);
  } catch (const DriverError& error) {
    throw Declined(error.what());
  }
  if (sequel.sliced) {
    constexpr unsigned kBlocksInMultiprocessor = 4;
    const auto blocks = static_cast<unsigned>(kBlocksInMultiprocessor * queue.context().multiprocessors());
    queue.launch(sequel.sliced, {blocks, 1, 1, kFlushThreads, 1, 1, 0, nullptr, nullptr, 0},
                 parameters_with(request, sequel.extra).data());
  }
  queue.launch({"flush"}, Table::flush_blocks(sequel.flush.job), kFlushThreads, sequel.flush);
}

Survey RewrittenKernel::survey(Queue& queue, const Request& request) const {
  // Before verification takes scratch, which would leave the table less.
  Table::of(queue.context());
  const std::vector<Span> variables = variables_of(function_of(request.launch.handle, request.is_function));
  Survey survey = blank_survey_;
  for (const Source& source : written_) {
    if (source.kind == ptx::Origin::Kind::unknown)
      throw Declined("they print, or write to places that their arguments do not show");
    const Span array = source.array_in({request.parameters, variables, allocation_at});
    if (source.kind == ptx::Origin::Kind::global)
      survey.variables.emplace_back(array.begin, array.end - array.begin);
    if (array.begin != 0) survey.written.push_back(array.begin);
  }
  survey.enqueue_metered = [this, &request](Queue& on, const Meter& meter) { enqueue(on, request, &meter); };
  return survey;
}

Plan RewrittenKernel::plan(const Request& request) const {
  return {{},
          [this, &request](Queue& queue) { enqueue(queue, request, nullptr); },
          [this, &request](Queue& queue) { return survey(queue, request); }};
}

}  // namespace detshim::rewriter
