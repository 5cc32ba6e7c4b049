// The work of the patcher's self-test: sums that are right only if every add is made once, and exactly.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "base/element.h"

namespace detshim {

// patch_trials.cu, as a fatbin with machine code for each generation.
std::span<const std::pair<std::string_view, std::string_view>> patch_trials_code();

}  // namespace detshim

namespace detshim::cli {

struct Trial {
  const char* kernel;
  DType type;
  int width;     // of a row, in values
  int together;  // the values that the kernel takes as one
};

inline constexpr std::array<Trial, 9> kTrials{{{"trial_half", DType::f16, 1, 1},
                                               {"trial_half_pairs", DType::f16, 2, 2},
                                               {"trial_bfloat_pairs", DType::bf16, 2, 2},
                                               {"trial_float", DType::f32, 3, 1},
                                               {"trial_double", DType::f64, 1, 1},
                                               {"trial_swap", DType::f64, 1, 1},
                                               {"trial_spilling", DType::f32, 48, 1},
                                               {"trial_shared_float", DType::f32, 1, 1},
                                               {"trial_shared_double", DType::f64, 1, 1}}};

// One allocation, with the ids, the sums and the data in that order. A third of the rows are huge, a third
// cancel those, and the rest are 1 or -1, so that every type holds the sums.
class Workload {
 public:
  // With few sums, all warps meet in the same cells. With many, they claim slots at the same time.
  static constexpr std::array kSegments{17, 4099};
  static constexpr int kValues = 1'500'000;

  Workload(const Trial& trial, int segments, int values = kValues)
      : trial_(trial),
        rows_(values / trial.width / 3 * 3),
        out_(round_up(rows_ * sizeof(int), kPadding) + kPadding),
        data_(out_ + round_up(std::size_t{1} * segments * trial.width * size_of(trial.type), kPadding)) {
    before.resize(data_ + rows_ * trial.width * size_of(trial.type));
    std::vector<int> sums(std::size_t{1} * segments * trial.width, 1);
    for (std::size_t i = 0; i < sums.size(); ++i) put(before, out_, i, sums[i]);
    for (std::size_t row = 0; row < rows_ / 3; ++row) add_rows(row, segments, sums);
    after = before;
    for (std::size_t i = 0; i < sums.size(); ++i) put(after, out_, i, sums[i]);
  }

  // For the allocation at `base`. With `reads_past_sums`, the data's pointer lies before the sums, so that a
  // patch must search the table at each load.
  [[nodiscard]] std::vector<unsigned long long> arguments(std::uint64_t base, bool reads_past_sums) const {
    const std::size_t start = reads_past_sums ? out_ - kPadding : data_;
    return {base, base + start, base + out_, rows_, (data_ - start) / size_of(trial_.type) / trial_.together};
  }

  std::string before, after;

 private:
  static constexpr std::size_t kPadding = 1024;
  static constexpr int kGreatestSum = 100;

  void put(std::string& memory, std::size_t array, std::size_t index, double value) const {
    with_real(trial_.type, [&]<class T>(T) {
      const auto narrow = static_cast<T>(value);
      std::memcpy(&memory[array + index * sizeof(T)], &narrow, sizeof(T));
    });
  }

  void add_rows(std::size_t huge, int segments, std::vector<int>& sums) {
    const std::size_t cancelling = rows_ - 1 - huge;
    const std::size_t small = rows_ / 3 + huge;
    // Some lanes of each warp have nothing to add.
    const int id = below(8) == 0 ? -1 : below(segments);
    for (const std::size_t row : {huge, cancelling, small})
      std::memcpy(&before[row * sizeof(id)], &id, sizeof(id));
    for (int column = 0; column < trial_.width; ++column) {
      // Beyond a double's 53 bits, so that rounding errors go to further slots.
      const int exponent = below(trial_.type == DType::f16 ? 8 : 70);
      const double value = std::ldexp(below(511) - 255, exponent);
      int& sum = sums[std::max(id, 0) * trial_.width + column];
      const int step = sum == kGreatestSum || (sum > -kGreatestSum && below(2) == 0) ? -1 : 1;
      if (id >= 0) sum += step;
      put(before, data_, huge * trial_.width + column, value);
      put(before, data_, cancelling * trial_.width + column, -value);
      put(before, data_, small * trial_.width + column, step);
    }
  }

  int below(int count) { return static_cast<int>(random_() % count); }

  Trial trial_;
  std::size_t rows_;
  std::size_t out_, data_;  // offsets
  std::minstd_rand random_;
};

}  // namespace detshim::cli
