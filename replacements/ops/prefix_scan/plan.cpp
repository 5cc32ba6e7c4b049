#include "replacements/ops/prefix_scan/op.h"

#include "replacements/shared/plans.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

void list_scan_terms(const prefix::Params& params, DType dtype, bool is_sum, const Fetch& fetch,
                     Loads& loads) {
  const void* data = fetch(params.data, params.elements * size_of(dtype));
  with_real(dtype, [&]<class T>(T) {
    for (std::int64_t i = 0; i < params.elements; ++i) {
      if (i > 0) loads.of_output[i] = loads.of_output[i - 1];
      loads.add(i, is_sum ? element_at<T>(data, i) : 0);
    }
  });
}

void enqueue_scan(Queue& queue, prefix::Params params, DType dtype, std::string_view op) {
  const auto scratch = queue.scratch(params.chunks > 2 ? params.chunks * size_of(accumulator_of(dtype)) : 0);
  if (scratch) {
    params.totals = scratch.data();
    prefix::Params totals_only = params;
    totals_only.out = nullptr;
    queue.launch({"prefix", op, name_of(dtype)}, params.chunks - 1, prefix::kThreads, totals_only);
  }
  queue.launch({"prefix", op, name_of(dtype)}, scratch ? params.chunks : 1, prefix::kThreads, params);
}

}  // namespace

Plan plan_prefix_scan(const Arguments& arguments) {
  if (arguments.count("first_tile") != 0) throw Declined("it carries on another launch's scan");
  const std::int64_t elements = arguments.small_count("elements");
  if (elements == 0) return nothing_to_do();
  const DType dtype = arguments.dtype("dtype");
  const bool is_sum = arguments.option("op") == "sum";
  const std::int64_t chunk = ceil_div(ceil_div(elements, prefix::kTile), prefix::kMaxChunks) * prefix::kTile;
  const prefix::Params params{arguments.pointer("data"),
                              arguments.pointer("out"),
                              elements,
                              chunk,
                              static_cast<int>(ceil_div(elements, chunk)),
                              nullptr};
  return {{{.dtype = dtype,
            .out = params.out,
            .outputs = elements,
            .list_terms = [=](const Fetch& fetch,
                              Loads& loads) { list_scan_terms(params, dtype, is_sum, fetch, loads); },
            .overwrites = true}},
          [=](Queue& queue) { enqueue_scan(queue, params, dtype, is_sum ? "sum" : "prod"); }};
}

}  // namespace detshim
