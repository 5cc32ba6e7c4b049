// Segment sums and products, sorted and unsorted.
#include "kernel_db/arguments.h"
#include "replacements/shared/segment_reduce.h"

namespace detshim {
namespace {

ReduceByKey read_job(const Arguments& arguments, bool sorted) {
  ReduceByKey job{.dtype = arguments.dtype("dtype"),
                  .product = arguments.option("op") == "prod",
                  .rows = arguments.count("rows"),
                  .width = arguments.count("width"),
                  .segments = arguments.count("segments"),
                  .ids = arguments.pointer("ids"),
                  .index = arguments.dtype("index"),
                  .sorted = sorted,
                  .data = arguments.pointer("data"),
                  .out = arguments.pointer("out")};
  if (is_complex(job.dtype)) {
    if (job.product) throw Declined("there is no replacement for complex products");
    // A complex sum is two real sums.
    job.dtype = part_of(job.dtype);
    job.width *= 2;
  }
  return job;
}

std::uint64_t bits_of_one(DType dtype) {
  switch (dtype) {
    case DType::f16: return 0x3c00;
    case DType::bf16: return 0x3f80;
    case DType::f32: return 0x3f800000;
    default: return 0x3ff0000000000000;
  }
}

}  // namespace

Plan plan_unsorted_segment_reduce(const Arguments& arguments) {
  return plan_segment_reduce(read_job(arguments, false));
}

Plan plan_sorted_segment_reduce(const Arguments& arguments) {
  const ReduceByKey job = read_job(arguments, true);
  // The original applies this value once for every eight rows, which has a meaning only for the identity.
  if (arguments.has("initial") && arguments.bits("initial") != (job.product ? bits_of_one(job.dtype) : 0)) {
    throw Declined("its initial value is not the identity");
  }
  return plan_segment_reduce(job);
}

}  // namespace detshim
