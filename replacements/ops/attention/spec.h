#pragma once

#include "replacements/shared/options.h"

namespace detshim::specs {

inline constexpr ReplacementSpec flash_attention_grad{
    .summary =
        "the gradient of flash attention. Given the optional options and arguments, detshim's own kernel "
        "runs on Hopper. Otherwise PyTorch's does, so that its blocks do not race",
    .options = {{"dtype", {"f16", "bf16"}, true},
                {"tile_rows", {"32", "64", "128"}, true},
                {"warps_along_rows", {"1", "2", "4", "8"}, true}},
    .arguments =
        {{Kind::integer,
          {"batch", "heads", "query_count", "padded_query_count", "width", "padded_width", "part_stride"}},
         {Kind::pointer, {"starts", "out"}},
         {Kind::flag, {"has_parts"}},
         {Kind::integer, {"key_heads", "key_count", "total_queries", "keys_before", "keys_after"}, true},
         {Kind::integers,
          {"batch_strides", "row_strides", "head_strides", "data_strides", "gradient_batch_strides",
           "gradient_row_strides", "gradient_head_strides"},
          true},
         {Kind::pointer,
          {"queries", "keys", "values", "data", "log_sums", "dots", "key_gradient", "value_gradient",
           "key_starts", "key_padding", "key_counts", "slopes"},
          true},
         {Kind::real, {"scale", "kept_share", "cap"}, true},
         {Kind::flag, {"packs_log_sums"}, true}},
    .checks_its_sizes = true,
};

inline constexpr ReplacementSpec efficient_attention_grad{
    .summary =
        "runs PyTorch's own kernel for the gradient of memory-efficient attention, so that its blocks do not "
        "race",
    .arguments = {{Kind::integer, {"batch", "heads", "query_count", "key_count", "width", "value_width"}},
                  {Kind::integer, {"key_row_stride", "value_row_stride", "out_head_stride"}},
                  {Kind::integer,
                   {"queries_stride", "keys_stride", "values_stride", "bias_stride", "log_sums_stride",
                    "output_stride", "data_stride", "dots_stride", "out_stride", "key_gradient_stride",
                    "value_gradient_stride", "bias_gradient_stride"}},
                  {Kind::pointer,
                   {"queries", "keys", "values", "bias", "log_sums", "output", "data", "dots", "out",
                    "key_gradient", "value_gradient", "bias_gradient", "starts", "workspace"}},
                  {Kind::flag, {"is_causal", "packing"}},
                  {Kind::real, {"dropout"}}},
    .checks_its_sizes = true,
};

}  // namespace detshim::specs
