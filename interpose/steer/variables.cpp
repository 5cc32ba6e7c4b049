#include "interpose/steer/variables.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "interpose/report/log.h"
#include "interpose/report/summary.h"
#include "interpose/steer/xla.h"

namespace detshim {
namespace {

// The first of `safe` stands in for a variable that is not set. The user's own value is kept.
std::optional<std::string> pin(std::string_view id, std::string_view name, const char* value,
                               std::initializer_list<const char*> safe) {
  if (count_if_left_alone(id)) return std::nullopt;
  if (!value) {
    tally(Outcome::steered, id, fmt::format("set {}={}", name, *safe.begin())).add();
    return *safe.begin();
  }
  const bool is_safe =
      std::ranges::any_of(safe, [value](const char* one) { return !strcasecmp(one, value); });
  tally(is_safe ? Outcome::steered : Outcome::not_fixed, id, fmt::format("your {}={} is kept", name, value))
      .add();
  return std::nullopt;
}

constexpr const char* kRnnTuning = "TF_CUDNN_RNN_USE_AUTOTUNE";
constexpr const char* kBlasWorkspace = "CUBLAS_WORKSPACE_CONFIG";
constexpr const char* kAttentionOrder = "TORCH_CUDNN_SDPA_DEPRIORITIZED";
constexpr const char* kCollectiveAlgorithm = "NCCL_ALGO";

std::optional<std::string> pin_rnn_tuning(const char* value, const Module&) {
  return pin(kRnnSteering, kRnnTuning, value, {"false", "0"});
}

// With buffers of one size, it does not matter which of them another stream has taken. PyTorch reads this
// too, but gives each stream a workspace of its own.
std::optional<std::string> pin_blas_workspace(const char* value, const Module&) {
  return pin(kBlasWorkspaceSteering, kBlasWorkspace, value, {":4096:8", ":16:8"});
}

// A ring's order follows from the topology alone, unlike that of a sum inside a switch. Every reader gets the
// same answer: frameworks link NCCL in, and its plugins must agree with it.
std::optional<std::string> pin_collective_algorithm(const char* value, const Module&) {
  return pin(kCollectiveSteering, kCollectiveAlgorithm, value, {"Ring"});
}

// PyTorch then prefers flash attention, whose gradient has a remedy, to cuDNN's.
std::optional<std::string> pin_attention_order(const char* value, const Module&) {
  if (value) return std::nullopt;
  return pin(kAttentionSteering, kAttentionOrder, value, {"1"});
}

}  // namespace

constinit std::array<SteeredVariable, 5> steered_variables{
    {{"XLA_FLAGS", "", steer_xla_flags},
     {kRnnTuning, "libtensorflow", pin_rnn_tuning},
     {kBlasWorkspace, "libcublas", pin_blas_workspace},
     {kAttentionOrder, "libc10", pin_attention_order},
     {kCollectiveAlgorithm, "", pin_collective_algorithm}}};

char* steer_variable(SteeredVariable& variable, char* value, const void* caller) noexcept {
  if (variable.other_callers.contains(caller)) return value;
  try {
    const auto reader = module_at(caller);
    if (settings().mode == Mode::off || !reader) return value;
    if (!reader->file_name().starts_with(variable.readers)) {
      variable.other_callers.add(caller);
      return value;
    }
    auto answer = variable.answer(value, *reader);
    if (!answer) return value;
    // The caller may keep the pointer for ever.
    static auto* kept = new std::pair<std::mutex, std::set<std::string>>;
    const std::scoped_lock lock(kept->first);
    return const_cast<char*>(kept->second.insert(std::move(*answer)).first->c_str());
  } catch (const std::exception& error) {
    log_failure(variable.name, error.what());
    return value;
  }
}

}  // namespace detshim
