// Keeps timing out of the choice among cuBLASLt's algorithms, or records the program's winner.
#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "base/formatted.h"
#include "base/lasting.h"
#include "interpose/binding/define.h"
#include "interpose/loader/modules.h"
#include "interpose/lock/choices.h"
#include "interpose/report/summary.h"

namespace detshim::cublaslt {
namespace {

// A cublasLtMatmulHeuristicResult_t, so that the build needs no cuBLAS. It starts with the algorithm.
using Heuristic = std::array<std::byte, 96>;

class Attributes {
 public:
  explicit Attributes(const void* function) : library_(module_at(function).value()) {}

  // The numbers are those of cublasLt.h.
  [[nodiscard]] LockedChoice choice_for(void* operation, std::array<void*, 4> layouts) const {
    const auto version = reinterpret_cast<std::size_t (*)()>(library_.find("cublasLtGetVersion"));
    std::string facts = formatted("{}", version ? version() : 0);
    for (const int name : {0, 1, 3, 4, 7})
      facts += formatted(" {}", get("cublasLtMatmulDescGetAttribute", operation, name));
    const auto of_layout = [this](void* layout, int name) {
      return get("cublasLtMatrixLayoutGetAttribute", layout, name);
    };
    for (void* layout : layouts) {
      for (const int name : {0, 1, 2, 3, 4, 5, 6}) facts += formatted(" {}", of_layout(layout, name));
    }
    return choice_of("cublaslt",
                     formatted("matmul_{}x{}", of_layout(layouts[3], 2), of_layout(layouts[3], 3)), facts);
  }

  [[nodiscard]] std::string spelling_of(const void* algorithm) const {
    constexpr std::array kNames{"id",     "tile",   "splits", "reduction", "swizzle",
                                "option", "stages", "inner",  "cluster"};
    std::string text;
    for (int name = 0; name < std::ssize(kNames); ++name) {
      text += formatted("{}{}={}", name > 0 ? "," : "", kNames[name],
                        get("cublasLtMatmulAlgoConfigGetAttribute", algorithm, name));
    }
    return text;
  }

 private:
  // A getter wants the attribute's own size, and tells it. 0 if there is no such attribute.
  [[nodiscard]] std::uint64_t get(const char* getter, const void* object, int name) const {
    const auto call =
        reinterpret_cast<int (*)(const void*, int, void*, std::size_t, std::size_t*)>(library_.find(getter));
    std::uint64_t value = 0;
    std::size_t bytes = 0;
    if (call && call(object, name, nullptr, 0, &bytes) == 0 && bytes <= sizeof(value))
      call(object, name, &value, bytes, &bytes);
    return value;
  }

  Module library_;
};

// The products whose candidates the program is free to time. The one that it ran last is its winner.
struct OpenChoices {
  std::mutex mutex;
  std::map<LockedChoice, std::vector<std::string>> candidates;
};

// Nothing leaves the choice to the program.
std::optional<std::size_t> locked_place(const Attributes& attributes, const LockedChoice& choice,
                                        std::span<const Heuristic> list) {
  std::vector<std::string> spellings;
  for (const Heuristic& candidate : list) spellings.push_back(attributes.spelling_of(&candidate));
  const auto fits = [&](const std::string& winner) { return std::ranges::count(spellings, winner) > 0; };
  if (const auto winner = replay(kBlasChoiceSteering, choice, fits))
    return std::ranges::find(spellings, *winner) - spellings.begin();
  if (!is_recording()) return 0;
  auto& open = immortal<OpenChoices>();
  const std::scoped_lock lock(open.mutex);
  open.candidates[choice] = std::move(spellings);
  return std::nullopt;
}

[[gnu::cold]] void note_run(const Attributes& attributes, const LockedChoice& choice, const void* algorithm) {
  auto& open = immortal<OpenChoices>();
  const std::scoped_lock lock(open.mutex);
  const auto found = open.candidates.find(choice);
  if (found == open.candidates.end()) return;
  const std::string spelling = attributes.spelling_of(algorithm);
  if (std::ranges::count(found->second, spelling) > 0) record(choice, spelling);
}

}  // namespace

// The list keeps its length, because XLA stores its choice as a place in it.
int on_get_heuristic(int (*real)(void*, void*, void*, void*, void*, void*, void*, int, Heuristic*, int*),
                     void* handle, void* operation, void* a, void* b, void* c, void* d, void* preference,
                     int wanted, Heuristic* results, int* count) {
  const int status = real(handle, operation, a, b, c, d, preference, wanted, results, count);
  if (status != 0 || *count <= 1 || count_if_left_alone(kBlasChoiceSteering)) return status;
  const std::span list(results, *count);
  if (has_lock()) {
    const Attributes attributes(reinterpret_cast<const void*>(real));
    const auto place = locked_place(attributes, attributes.choice_for(operation, {a, b, c, d}), list);
    if (place) std::ranges::fill(list, Heuristic(list[*place]));
    return status;
  }
  std::ranges::fill(list.subspan(1), list[0]);
  static Tally& counter = tally(Outcome::steered, kBlasChoiceSteering, "every candidate is the first");
  counter.add();
  return status;
}

int on_matmul(int (*real)(void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*,
                          void*, void*, std::size_t, void*),
              void* handle, void* operation, void* alpha, void* a, void* a_layout, void* b, void* b_layout,
              void* beta, void* c, void* c_layout, void* d, void* d_layout, void* algorithm, void* workspace,
              std::size_t workspace_bytes, void* stream) {
  const int status = real(handle, operation, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout,
                          algorithm, workspace, workspace_bytes, stream);
  if (status == 0 && algorithm && is_recording()) [[unlikely]] {
    const Attributes attributes(reinterpret_cast<const void*>(real));
    note_run(attributes, attributes.choice_for(operation, {a_layout, b_layout, c_layout, d_layout}),
             algorithm);
  }
  return status;
}

DETSHIM_CUBLASLT_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim::cublaslt
