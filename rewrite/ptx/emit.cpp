#include "rewrite/ptx/emit.h"

#include "base/formatted.h"
#include "base/text.h"
#include "rewrite/accumulate/job.h"
#include "rewrite/analysis/independent_threads.h"
#include "rewrite/ptx/instructions.h"
#include "rewrite/ptx/ptx_text.h"

namespace detshim::rewriter {
namespace {

using namespace ptx;
using Kind = Change::Kind;

// 84 for "8.4", and 90 for "sm_90a".
int number_of(Text text) {
  std::string digits(text);
  std::erase_if(digits, [](unsigned char c) { return !std::isdigit(c); });
  return static_cast<int>(integer_in(digits));
}

std::string zeros(const std::string& stem, int count) {
  std::string text = formatted(".reg .b64 {}<{}>;\n", stem, count);
  for (int i = 0; i < count; ++i) text += formatted("mov.b64 {}{}, 0;\n", stem, i);
  return text;
}

class Emitter {
 public:
  Emitter(const Deferral& plan, bool tests_windows)
      : vector_log2(vector_log2_of(plan)), plan_(plan), tests_windows_(tests_windows) {}

  [[nodiscard]] std::string plain_kernel(Variant variant = Variant::plain) const {
    return formatted("{}{{\n{}{}}}\n", header(), prologue(),
                     body_of(plan_, variant, vector_log2, tests_windows_));
  }

  // Empty if it would hold more sums than it has registers for.
  [[nodiscard]] std::string grouped_kernel() const {
    constexpr int kMostHeld = 8;
    int held = 0;
    std::string registers =
        ".reg .b32 %detshim_block, %detshim_thread, %detshim_key;\n.reg .pred %detshim_watched, "
        "%detshim_spare;\nmov.pred "
        "%detshim_watched, 0;\n";
    std::string let_go;
    for (const auto& [index, change] : plan_.changes) {
      if (!change.global) continue;
      const Line& line = plan_.code.lines[index];
      const int sums = std::max(line.bytes() / size_of(*change.global), 1);
      held += sums;
      registers += zeros(held_by(index), 1 + sums);
      let_go += let_go_of(plan_, index);
    }
    if (held > kMostHeld) return "";
    return formatted("{}{{\n{}{}{}}}\n", header(), prologue(), registers,
                     pasted("grouped", {{"detshim_until_add", as_a_thread(Variant::until_add)},
                                        {"detshim_prefetch", as_a_thread(Variant::prefetch)},
                                        {"detshim_original", as_a_thread(Variant::grouped)},
                                        {"detshim_let_go", let_go}}));
  }

  // Its blocks are not the original's, so it has none of the original's directives.
  [[nodiscard]] std::string sliced_kernel() const {
    const std::string thread = replaced(replaced(as_a_thread(Variant::sliced), "%ntid.x", "%detshim_threads"),
                                        "%nctaid.x", "%detshim_blocks");
    return formatted(
        "{}\n{{\n{}.reg .b32 %detshim_block, %detshim_thread, %detshim_blocks, %detshim_threads;\n"
        ".reg .b64 %detshim_slice;\n{}}}\n",
        signature(kSlicedPrefix), prologue(), pasted("sliced", {{"detshim_original", thread}}));
  }

  const unsigned vector_log2;

 private:
  // The code that is pasted in takes the thread for the original's too.
  [[nodiscard]] std::string as_a_thread(Variant variant) const {
    return formatted(
        "{{\n{}\n$detshim_thread_ends:\n}}\n",
        replaced(replaced(body_of(plan_, variant, vector_log2, tests_windows_), "%tid.x", "%detshim_thread"),
                 "%ctaid.x", "%detshim_block"));
  }

  [[nodiscard]] std::string signature(Text prefix) const {
    const Item& kernel = plan_.kernel;
    const auto close = std::ranges::find(kernel.header, ")");
    const Text list = close != kernel.header.end() ? Text(kernel.name.end(), close->begin()) : "(";
    return formatted(".visible .entry {}{}{}\n{}.param .align 8 .b8 detshim_extra[{}])", prefix, kernel.name,
                     list, kernel.parameters().empty() ? "" : ", ", sizeof(Word) * extra_words(plan_));
  }

  [[nodiscard]] std::string header() const {
    const Item& kernel = plan_.kernel;
    const auto close = std::ranges::find(kernel.header, ")");
    const Text directives(close != kernel.header.end() ? close->end() : kernel.name.end(),
                          kernel.body.value().begin() - 1);
    return formatted("{}{} {}", signature(kNamePrefix), directives, kMoreDirectives);
  }

  [[nodiscard]] std::string prologue() const {
    const std::size_t words = extra_words(plan_);
    std::string text = formatted(
        ".reg .b64 %detshim_word<{}>, %detshim_vector_log2, %detshim_first;\n.reg .b32 %detshim_turn;\n"
        "mov.b32 %detshim_turn, 0;\nmov.b64 %detshim_vector_log2, {};\n",
        words, vector_log2);
    for (std::size_t word = 0; word < words; ++word)
      text += formatted("ld.param.b64 %detshim_word{}, [detshim_extra+{}];\n", word, sizeof(Word) * word);
    return text;
  }

  const Deferral& plan_;
  bool tests_windows_;
};

// The kernel with all that it needs.
std::string whole(const Module& module, const Deferral& plan, const std::string& kernel) {
  // The injected code needs no more than the oldest driver that detshim supports has.
  constexpr Text kOldestVersion = "8.4";
  const auto newer = [](Text a, Text b) { return number_of(a) >= number_of(b) ? a : b; };
  std::string text =
      formatted(".version {}\n.target {}\n.address_size 64\n", newer(module.version, kOldestVersion),
                newer(module.target, injected().target));
  if (!plan.shared.empty()) text += ".extern .shared .align 16 .b8 detshim_dynamic[];\n";
  for (const Item* item : plan.helpers) text += copy_of(*item);
  for (const Item* item : injected().used_by(kernel)) text += copy_of(*item);
  return text + kernel;
}

Variants<std::string> variants_of(const Module& module, const Deferral& plan, bool tests_windows) {
  const Emitter emitter(plan, tests_windows);
  const std::string grouped = has_independent_threads(plan) ? emitter.grouped_kernel() : "";
  return {whole(module, plan, emitter.plain_kernel()), grouped.empty() ? "" : whole(module, plan, grouped)};
}

}  // namespace

Emitted emit(const Module& module, const Deferral& plan, bool is_verified) {
  return {std::string(kNamePrefix).append(plan.kernel.name),
          variants_of(module, plan, true),
          plan.windows.empty() ? Variants<std::string>() : variants_of(module, plan, false),
          is_verified ? whole(module, plan, Emitter(plan, true).plain_kernel(Variant::metered)) : "",
          vector_log2_of(plan),
          number_of(module.target),
          module.target.empty() ? '0' : module.target.back(),
          plan.blocks_wait,
          0,
          can_run_again(plan) ? whole(module, plan, Emitter(plan, false).sliced_kernel()) : ""};
}

}  // namespace detshim::rewriter
