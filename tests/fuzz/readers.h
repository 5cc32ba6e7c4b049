// Gives one input to every reader of outside data. Any other way out than their own errors is a bug.
#pragma once

#include "base/declined.h"
#include "base/names.h"
#include "formats/report.h"
#include "formats/settings.h"
#include "gpu_code/image.h"
#include "kernel_db/signature_file.h"
#include "replacements/specs.h"
#include "rewrite/analysis/address_guess.h"
#include "rewrite/analysis/independent_threads.h"
#include "rewrite/analysis/planner.h"

namespace detshim::fuzz {

template <class Error, class Read>
bool reads(const Read& read) {
  try {
    read();
    return true;
  } catch (const Error&) {
    return false;
  }
}

inline void plan_rewrites(Bytes image) {
  for (const std::string& text : ptx_of(image)) {
    const ptx::Module module(text);
    for (const ptx::Item& item : ptx::items_of(text)) {
      for (const auto scope : {ptx::Scope::unknown, ptx::Scope::scatter})
        reads<Declined>([&] {
          const ptx::Deferral plan = ptx::plan_deferral(module, item.name, scope);
          std::size_t largest = 0;
          for (const ptx::Variable& parameter : plan.kernel.parameters())
            largest = std::max(largest, parameter.bytes);
          const std::string bytes(std::min<std::size_t>(largest, 1 << 16), 1);
          const std::vector<const void*> parameters(plan.kernel.parameters().size(), bytes.data());
          return largest == bytes.size() && ptx::has_independent_threads(plan) &&
                 ptx::AddressGuess(plan).threads_in_stretch(parameters, 64);
        });
    }
  }
}

inline bool is_accepted(Bytes input) {
  const std::string start(input.substr(0, 200));
  const bool is_image = reads<ScanError>([&] { scan_image(image_at(input), [](const ScannedKernel&) {}); });
  reads<ScanError>([&] { plan_rewrites(image_at(input)); });
  const bool is_report =
      reads<std::runtime_error>([&] { std::ignore = Summary(report_from_json(input).counts).lines(); });
  const bool has_signatures = reads<SignatureError>([&] {
    for (const Signature& signature : parse_signatures(input, "fuzz", all_replacements()))
      (void)signature.pattern.mismatch(start);
  });
  read_settings(std::array<const char*, 2>{start.c_str(), nullptr}.data());
  return is_image || is_report || has_signatures;
}

}  // namespace detshim::fuzz
