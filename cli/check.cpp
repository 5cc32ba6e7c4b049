// detshim check.
#include <algorithm>

#include "base/formatted.h"
#include "base/names.h"
#include "cli/comparison.h"
#include "cli/hunt.h"
#include "cli/preload.h"

namespace detshim::cli {
namespace {

constexpr const char* kSeedAdvice =
    "Seed every generator that the job uses: random.seed, numpy.random.seed and default_rng, "
    "torch.manual_seed, keras.utils.set_random_seed. Seed the shuffle and each loader worker, keep the "
    "workers' order fixed, sort file lists, and set PYTHONHASHSEED.";
constexpr const char* kGeneratorAdvice =
    "Seed the GPU's generator: torch.manual_seed, keras.utils.set_random_seed or cupy.random.seed.";
constexpr const char* kInitialAdvice =
    "Set the seeds before the model is built: random.seed, numpy.random.seed and default_rng, "
    "torch.manual_seed, keras.utils.set_random_seed. If it is a dataset, seed its split and its shuffle.";
constexpr const char* kOrderAdvice =
    "Seed the shuffle, take the loader workers' batches in a fixed order, sort file lists, and set "
    "PYTHONHASHSEED. An unseeded flip or permutation within the samples looks the same.";
constexpr const char* kCopyOrderAdvice =
    "Seed the shuffle, take the loader workers' batches in a fixed order, and sort file lists. Threads that "
    "send independent data do this too, and harmlessly: then try --first.";
constexpr const char* kBatchAdvice =
    "The input order or a seed can do this. Seed the shuffle, the augmentation and each loader worker, and "
    "sort file lists. Whole epochs without augmentation can show whether only the order differs.";
constexpr const char* kChoiceAdvice =
    "A choice by timing does this, such as cudnn.benchmark or an autotuner; detshim run pins those of cuDNN, "
    "cuBLASLt and XLA. So does a shape or a branch that depends on something unseeded.";
constexpr const char* kLastAdvice =
    "A kernel may vary only in later launches (try --first), a seed may reach it as an argument, streams may "
    "race, or the job may read memory that it never wrote.";

struct Cause {
  std::string kind;
  std::string text;
  std::string advice;
  std::uint64_t launches_before = 0;
  std::array<std::string, 2> kernels{};  // of each run, where another was chosen
  std::string detail{};                  // of the kind "data", where the traces tell more
};

std::string symbol_of(const Event& event) { return event.kernel->substr(0, event.kernel->find(' ')); }

std::string describe_kernel(const std::optional<Mismatch>& mismatch) {
  if (!mismatch) return "no other kernel";
  const std::string symbol = symbol_of(mismatch->event);
  return formatted("{} ({})", demangle(symbol), mismatch->event.kernel->substr(symbol.size() + 1));
}

std::string describe_place(const Mismatch& mismatch) {
  return formatted("after {}{}", launches(mismatch.launches_before),
                   mismatch.event.rank->empty() ? "" : ", in rank " + *mismatch.event.rank);
}

Cause data_cause(std::string detail, std::string_view what, const Mismatch& where, const char* advice) {
  return {.kind = "data",
          .text = formatted("{}, {}.", what, describe_place(where)),
          .advice = advice,
          .launches_before = where.launches_before,
          .detail = std::move(detail)};
}

Cause upload_cause(UploadChange change, const Mismatch& upload) {
  const auto cause = [&](const char* detail, const char* what, const char* advice) {
    return data_cause(detail, formatted("{}: {} bytes", what, upload.event.size), upload, advice);
  };
  switch (change) {
    case UploadChange::order:
      return cause("order", "The same data was sent to the GPU, but it came in another order", kOrderAdvice);
    case UploadChange::initial_values:
      return cause("initial_values", "Data that is sent only at the start, such as initial weights, differed",
                   kInitialAdvice);
    case UploadChange::batches:
      return cause("batches", "Data of a size that is sent again and again, such as a batch, differed",
                   kBatchAdvice);
    case UploadChange::unknown: break;
  }
  return cause("", "The data sent to the GPU already differed", kSeedAdvice);
}

// What can be told without a hunt.
std::optional<Cause> cause_in(const Comparison& found) {
  std::vector<Cause> causes;
  if (const auto upload = found.uploads.earliest())
    causes.push_back(upload_cause(found.upload_change, *upload));
  if (const auto seed = found.seeds.earliest()) {
    causes.push_back(data_cause(
        "seed", "A kernel's arguments already differed: the seed of " + family_of(symbol_of(seed->event)),
        *seed, kGeneratorAdvice));
  }
  if (const auto kernel = found.kernels.earliest()) {
    causes.push_back({"kernel_choice",
                      formatted("Different kernels were chosen, {}.", describe_place(*kernel)),
                      kChoiceAdvice,
                      kernel->launches_before,
                      {describe_kernel(found.kernels[0]), describe_kernel(found.kernels[1])}});
  }
  if (causes.empty()) return std::nullopt;
  return std::ranges::min(causes, {}, &Cause::launches_before);
}

Cause cause_after_hunt(const Comparison& found, const Trace& hunt) {
  if (!hunt.finds.empty()) {
    const Find& first = hunt.finds[0];
    return {"kernel",
            formatted("The same inputs gave different outputs, first in {}.", family_of(first.symbol)), "",
            first.launch - 1};
  }
  if (const auto& upload = found.upload_order) {
    Cause cause = data_cause(
        "order", formatted("The data sent to the GPU came in another order: {} bytes", upload->event.size),
        *upload, kCopyOrderAdvice);
    if (!hunt.failure.empty())
      cause.text += formatted(" A kernel is not ruled out: in the hunt {}.", hunt.failure);
    return cause;
  }
  return {"unknown",
          formatted("No cause was found{}.", hunt.failure.empty() ? "" : ", and in the hunt " + hunt.failure),
          kLastAdvice};
}

struct Outcome {
  unsigned runs = 0;
  std::uint64_t launches = 0;
  std::uint64_t results = 0;
  bool reached_limit = false;
  std::string failure{};
  std::optional<Mismatch> result{};  // the first that differs
  Cause cause{};
  Trace hunt{};
  std::vector<std::uint64_t> time_left{};  // at each launch of the last run, in nanoseconds
};

Outcome run_and_compare(const InspectionOptions& options) {
  Outcome outcome;
  const auto run = [&] {
    Trace trace = run_traced(options.command, {Inspection::Kind::check, options.most_launches},
                             formatted("run {} of {}", ++outcome.runs, options.runs));
    if (!trace.failure.empty()) outcome.failure = formatted("in run {}, {}", outcome.runs, trace.failure);
    return trace;
  };
  const Trace first = run();
  outcome.launches = first.launches;
  outcome.results = std::ranges::count(first.events, TraceLine::Kind::download, &Event::kind);
  outcome.reached_limit = first.reached_limit;
  if (outcome.failure.empty() && outcome.results == 0)
    outcome.failure = "the job copied nothing back from the GPU, so there are no results to compare";
  while (outcome.failure.empty() && !outcome.result && outcome.runs < options.runs) {
    const Trace other = run();
    if (!outcome.failure.empty()) break;
    outcome.time_left.clear();
    for (const Event& event : other.events) {
      if (event.kind == TraceLine::Kind::launch)
        outcome.time_left.push_back(other.events.back().time - event.time);
    }
    const Comparison found = compare(first, other);
    outcome.result = found.results.earliest();
    if (!outcome.result) continue;
    if (const auto cause = cause_in(found)) {
      outcome.cause = *cause;
    } else {
      // Threads can put the kernel somewhat later than it was.
      outcome.hunt =
          run_hunt(options, std::min(options.most_launches, outcome.result->launches_before * 9 / 8 + 16));
      outcome.cause = cause_after_hunt(found, outcome.hunt);
    }
  }
  return outcome;
}

// Over the same number of last launches, which leaves start-up and tuning out. Nothing if they are too short.
std::optional<double> time_ratio(const Outcome& fixed, const Outcome& plain) {
  constexpr std::uint64_t kShortest = 200'000'000;
  const std::ptrdiff_t launches = std::min(std::ssize(fixed.time_left), std::ssize(plain.time_left)) / 2;
  if (launches == 0 || plain.time_left.end()[-launches] < kShortest) return std::nullopt;
  return static_cast<double>(fixed.time_left.end()[-launches]) /
         static_cast<double>(plain.time_left.end()[-launches]);
}

Outcome run_with_remedies(const InspectionOptions& options) {
  set_variables({{"DETSHIM_MODE", "fix"}, {"DETSHIM_REPORT", "off"}});
  return run_and_compare(options);
}

Json json_of(const Outcome& outcome) {
  Json json{{"detshim_check", kInspectionFormat},
            {"verdict", !outcome.failure.empty() ? "failed"
                        : outcome.result         ? "different"
                                                 : "identical"},
            {"error", outcome.failure.empty() ? Json() : Json(outcome.failure)},
            {"runs", outcome.runs},
            {"launches", outcome.launches},
            {"results", outcome.results},
            {"stopped_at_limit", outcome.reached_limit},
            {"cause", nullptr}};
  if (outcome.result) {
    const Cause& cause = outcome.cause;
    json["cause"] = {{"kind", cause.kind},
                     {"detail", cause.detail.empty() ? Json() : Json(cause.detail)},
                     {"text", cause.text},
                     {"advice", cause.advice},
                     {"after_launches", cause.launches_before},
                     {"kernels", cause.kernels[0].empty() ? Json::array() : Json(cause.kernels)}};
  }
  add_finds(json, outcome.hunt);
  return json;
}

void print(const Outcome& outcome) {
  if (!outcome.failure.empty()) return say(formatted("Failed: {}.", outcome.failure));
  if (!outcome.result) {
    say(formatted("Identical: {} runs read the same {} back from the GPU, in {}{}.", outcome.runs,
                  counted(outcome.results, "result"), outcome.reached_limit ? "their first " : "",
                  launches(outcome.launches)));
    return;
  }
  say(formatted("Different: runs 1 and {} read other results back from the GPU, first {}.", outcome.runs,
                describe_place(*outcome.result)));
  say(outcome.cause.text);
  if (const auto& [first, other] = outcome.cause.kernels; !first.empty()) {
    say(formatted("  run 1: {}", first));
    say(formatted("  run {}: {}", outcome.runs, other));
  }
  say(outcome.cause.advice);
  print_finds(outcome.hunt);
}

}  // namespace

int check(const InspectionOptions& options) {
  const Outcome outcome = run_and_compare(options);
  std::optional<Outcome> fixed;
  if (options.tries_remedies && outcome.failure.empty()) fixed = run_with_remedies(options);
  const auto ratio = fixed && fixed->failure.empty() ? time_ratio(*fixed, outcome) : std::nullopt;
  if (options.as_json) {
    Json json = json_of(outcome);
    json["with_detshim"] = fixed ? json_of(*fixed) : Json();
    json["time_ratio"] = ratio ? Json(*ratio) : Json();
    print_json(json);
  } else if (fixed) {
    say("Without detshim:");
    print(outcome);
    say("");
    say("With detshim:");
    print(*fixed);
    if (ratio) {
      say(formatted("The second half of a run took {:.2f}x as long as without.", *ratio));
    } else if (fixed->failure.empty()) {
      say("The job is too short to tell what that costs.");
    }
  } else if (outcome.failure.empty()) {
    print(outcome);
  }
  if (outcome.failure.empty()) return outcome.result ? kFoundSomething : 0;
  print_error(outcome.failure);
  return kJobToldNothing;
}

}  // namespace detshim::cli
