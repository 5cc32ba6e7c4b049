// Steers CTC loss to cuDNN's deterministic algorithm, wherever that accepts the problem.
#include <algorithm>

#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/launch/dispatch.h"
#include "interpose/report/summary.h"
#include "interpose/steer/cudnn/library.h"

namespace detshim::cudnn {
namespace {

// The program is told to bring enough for either algorithm.
template <class Query>
Status workspace_for_both(int algorithm, std::size_t* bytes, const Query& query) {
  const Status status = query(algorithm, bytes);
  std::size_t deterministic_bytes = 0;
  if (status == kSuccess && algorithm != kDeterministicCtc && !settings().leaves_alone(kCtcSteering) &&
      query(kDeterministicCtc, &deterministic_bytes) == kSuccess) {
    *bytes = std::max(*bytes, deterministic_bytes);
  }
  return status;
}

template <class Query, class Run>
Status run_steered(int algorithm, std::size_t workspace_bytes, const Query& query, const Run& run) {
  const auto run_deterministic = [&run] {
    const Vouching vouching;
    return run(kDeterministicCtc);
  };
  if (algorithm == kDeterministicCtc) return run_deterministic();
  if (count_if_left_alone(kCtcSteering)) return run(algorithm);
  std::size_t needed = 0;
  if (query(&needed) == kSuccess && needed <= workspace_bytes && run_deterministic() == kSuccess) {
    tally(Outcome::steered, kCtcSteering, "deterministic algorithm").add();
    return kSuccess;
  }
  const Status status = run(algorithm);
  if (status == kSuccess) {
    tally(Outcome::not_fixed, kCtcSteering, "cuDNN's deterministic algorithm rejects this shape or workspace")
        .add();
  }
  return status;
}

}  // namespace

Status on_ctc_workspace(CtcWorkspace real, Handle handle, Descriptor probabilities, Descriptor gradients,
                        const int* labels, const int* label_lengths, const int* input_lengths, int algorithm,
                        Descriptor ctc, std::size_t* bytes) {
  return workspace_for_both(algorithm, bytes, [&](int asked, std::size_t* answer) {
    return real(handle, probabilities, gradients, labels, label_lengths, input_lengths, asked, ctc, answer);
  });
}

Status on_ctc_workspace_v8(CtcWorkspaceV8 real, Handle handle, int algorithm, Descriptor ctc,
                           Descriptor probabilities, Descriptor gradients, std::size_t* bytes) {
  return workspace_for_both(algorithm, bytes, [&](int asked, std::size_t* answer) {
    return real(handle, asked, ctc, probabilities, gradients, answer);
  });
}

Status on_ctc_loss(CtcLoss real, Handle handle, Descriptor probabilities, const void* probability_data,
                   const int* labels, const int* label_lengths, const int* input_lengths, void* costs,
                   Descriptor gradients, void* gradient_data, int algorithm, Descriptor ctc, void* workspace,
                   std::size_t workspace_bytes) {
  return run_steered(
      algorithm, workspace_bytes,
      [&](std::size_t* needed) {
        return Library::of(real).ctc_workspace(handle, probabilities, gradients, labels, label_lengths,
                                               input_lengths, kDeterministicCtc, ctc, needed);
      },
      [&](int chosen) {
        return real(handle, probabilities, probability_data, labels, label_lengths, input_lengths, costs,
                    gradients, gradient_data, chosen, ctc, workspace, workspace_bytes);
      });
}

Status on_ctc_loss_v8(CtcLossV8 real, Handle handle, int algorithm, Descriptor ctc, Descriptor probabilities,
                      const void* probability_data, const int* labels, const int* label_lengths,
                      const int* input_lengths, void* costs, Descriptor gradients, void* gradient_data,
                      std::size_t workspace_bytes, void* workspace) {
  return run_steered(
      algorithm, workspace_bytes,
      [&](std::size_t* needed) {
        return Library::of(real).ctc_workspace_v8(handle, kDeterministicCtc, ctc, probabilities, gradients,
                                                  needed);
      },
      [&](int chosen) {
        return real(handle, chosen, ctc, probabilities, probability_data, labels, label_lengths,
                    input_lengths, costs, gradients, gradient_data, workspace_bytes, workspace);
      });
}

DETSHIM_CUDNN_CTC_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim::cudnn
