#include "interpose/steer/variables.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "base/formatted.h"
#include "base/lasting.h"
#include "interpose/loader/modules.h"
#include "interpose/report/log.h"
#include "interpose/report/summary.h"
#include "interpose/steer/cudnn/attention.h"
#include "interpose/steer/xla.h"

namespace detshim {
namespace {

// What `reader` gets in place of `value`, which may be null. Nothing leaves it as it is.
std::optional<std::string> answer_for(const LibraryVariable& row, const char* value, const Module& reader) {
  if (row.pinning == Pinning::among_xla_flags) return steer_xla_flags(value, reader);
  if (row.id == kAttentionSteering && cudnn::fixes_attention()) return std::nullopt;
  if ((value && row.is_judged_later) || count_if_left_alone(row.id)) return std::nullopt;
  count_pin(row, value ? value : row.safe[0], !value);
  return value ? std::nullopt : std::optional(row.safe[0]);
}

constexpr SteeredVariable steered_variable(std::size_t index) {
  for (const LibraryVariable& row : kLibraryVariables) {
    if (is_answered(row) && index-- == 0) return {row.name, &row};
  }
  return {};
}

// A caller may keep the pointer for ever.
struct KeptAnswers {
  std::mutex mutex;
  std::set<std::string> texts;
};

}  // namespace

// Filled at compile time, because getenv is called before any constructor.
constinit std::array<SteeredVariable, kSteeredVariables> steered_variables =
    []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::array{steered_variable(kIndex)...};
    }(std::make_index_sequence<kSteeredVariables>());

void count_pin(const LibraryVariable& row, const char* value, bool is_ours) {
  const auto is_value = [value](const char* one) { return one && value && !strcasecmp(one, value); };
  const bool is_safe = std::ranges::any_of(row.safe, is_value);
  if (!is_safe && row.is_judged_later) return;
  tally(is_safe ? Outcome::steered : Outcome::not_fixed, row.id,
        is_ours && is_safe ? formatted("set {}={}", row.name, value)
                           : formatted("your {}={} is kept", row.name, value ? value : ""))
      .add();
}

char* steer_variable(SteeredVariable& variable, char* value, const void* caller) noexcept {
  if (variable.other_callers.contains(caller)) return value;
  try {
    const auto reader = module_at(caller);
    if (settings().mode == Mode::off || !reader) return value;
    if (!reader->file_name().starts_with(variable.row->readers)) {
      variable.other_callers.add(caller);
      return value;
    }
    auto answer = answer_for(*variable.row, value, *reader);
    if (!answer) return value;
    auto& kept = immortal<KeptAnswers>();
    const std::scoped_lock lock(kept.mutex);
    return const_cast<char*>(kept.texts.insert(std::move(*answer)).first->c_str());
  } catch (const std::exception& error) {
    log_failure(variable.name, error.what());
    return value;
  }
}

}  // namespace detshim
