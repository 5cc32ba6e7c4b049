// Plans any sum or product of a strided tensor's elements at stored ids.
#pragma once

#include <optional>

#include "base/dtype.h"
#include "replacements/shared/strided_axes.h"
#include "runtime/plan.h"

namespace detshim {

// All strides count elements.
struct StridedScatter {
  std::vector<StridedAxis> axes;
  std::int64_t segments = 0;
  std::int64_t segment_stride = 1;
  void* out = nullptr;
  const void* data = nullptr;
  const void* ids = nullptr;
  DType index = DType::i64;
  double factor = 1;
  bool product = false;
  bool is_local = false;                  // neighbouring elements have ids that are close
  std::optional<std::int64_t> skipped{};  // if set, negative ids are skipped too
  bool wraps = false;                     // a negative id counts from the end
};

Plan plan_strided_scatter(DType dtype, const StridedScatter& scatter);

}  // namespace detshim
