#include "rewrite/ptx/instructions.h"

#include "base/declined.h"
#include "base/formatted.h"
#include "base/text.h"
#include "rewrite/accumulate/job.h"
#include "rewrite/analysis/load_runs.h"
#include "rewrite/ptx/ptx_text.h"

namespace detshim::rewriter {
namespace {

using namespace ptx;
using Kind = Change::Kind;

// Puts an instruction's values into %detshim_low and %detshim_high, one after the other.
std::string pass(const Line& line, const Operand& values) {
  const auto count = static_cast<int>(values.words.size());
  const int bits = 8 * line.bytes() / count;
  const bool is_float = line.mnemonic().has_any({"f32", "f64"});
  // An integer instruction's register may be wider than its type.
  const std::string move = is_float ? formatted("mov.f{}", bits)
                           : line.float_type() || values.names.empty() || !line.mnemonic().is("st")
                               ? formatted("mov.b{}", std::max(bits, 16))
                               : formatted("cvt.u{}.u{}", std::max(bits, 16), bits);
  std::string text;
  for (int i = 0; i < count; ++i) {
    text += formatted(
        "{0} %detshim_part{1}, {2};\ncvt.u64.u{1} %detshim_bytes, %detshim_part{1};\n"
        "shl.b64 %detshim_bytes, %detshim_bytes, {3};\nor.b64 {4}, {4}, %detshim_bytes;\n",
        move, std::max(bits, 16), values.text.starts_with('{') ? values.words[i] : values.text, i * bits % 64,
        i * bits < 64 ? "%detshim_low" : "%detshim_high");
  }
  return text;
}

// The reverse, for a load's registers.
std::string receive(const Code& code, const Line& line) {
  const Words& registers = line.operands[0].words;
  const int bits = 8 * line.bytes() / static_cast<int>(registers.size());
  if (bits == 128) return formatted("mov.b128 {}, {{%detshim_low, %detshim_high}};\n", registers[0]);
  const char sign = line.mnemonic().has_any({"s8", "s16", "s32"}) ? 's' : 'u';
  std::string text;
  for (int i = 0; i < std::ssize(registers); ++i) {
    if (registers[i] == "_") continue;
    text += formatted("shr.b64 %detshim_bytes, {}, {};\n", i * bits < 64 ? "%detshim_low" : "%detshim_high",
                      i * bits % 64);
    text +=
        line.float_type() || bits == 64 || code.is_float_register(registers[i])
            ? formatted("cvt.u{0}.u64 %detshim_part{0}, %detshim_bytes;\nmov.b{0} {1}, %detshim_part{0};\n",
                        bits, registers[i])
            : formatted("cvt.{0}{1}.{0}64 {2}, %detshim_bytes;\n", sign, bits, registers[i]);
  }
  return text;
}

// What the whole warp of this thread is likely to load. A wrong address does no harm.
std::string prefetches(const Line& load) {
  constexpr int kLineBytes = 128;
  std::string text;
  for (int offset = 0; offset < kWarp * load.bytes(); offset += kLineBytes)
    text += formatted("prefetch.global.L2 [%detshim_at+{}];\n", offset);
  return text;
}

// A vector that the program has no cache hint for. A grouped kernel lets these leave the cache first, which
// keeps what it has prefetched there.
bool is_streamed(const Line& line) {
  const auto has = [&line](Text part) { return line.text.find(part) != Text::npos; };
  return (has("ld.global.v4.") || has("ld.global.nc.v4.")) && !has("::");
}

class Writer {
 public:
  explicit Writer(const Deferral& plan, unsigned vector_log2 = 0, bool tests_windows = true)
      : plan_(plan), vector_log2_(vector_log2), tests_windows_(tests_windows), types_(sum_types_of(plan)) {
    for (const auto& [index, change] : plan.changes) {
      if (!change.global) continue;
      reads_back_ = reads_back_ || !change.is_update();
      reads_back_in_race_ = reads_back_in_race_ || (!change.is_update() && change.races_global);
    }
  }

  [[nodiscard]] std::string body(Variant variant) const {
    // The last two variants run a thread only to see where it goes.
    const bool watches = tests_windows_ && variant <= Variant::grouped;
    Edits edits;
    for (const Text line : plan_.code.debug_lines) edits[line.data()] = {line.size(), ""};
    for (int index = 0; index < std::ssize(plan_.code.lines); ++index) {
      const Line& line = plan_.code.lines[index];
      auto change = plan_.changes.find(index);
      if (!watches && change != plan_.changes.end() && change->second.is_only_watched())
        change = plan_.changes.end();
      const auto put = [&](const std::string& text) {
        edits[line.text.data()] = {line.text.size(),
                                   formatted("{{\n{}{}\n$detshim_done:\n}}", unless_guarded(line), text)};
      };
      if (change != plan_.changes.end() && change->second.is_only_watched()) {
        edits[line.text.data()] = {line.text.size(), watched(line, change->second, variant)};
      } else if (change != plan_.changes.end()) {
        put(std::string(kTemporaries) + generic_address(line) + replacement(line, change->second, variant));
      } else if (variant > Variant::plain && line.mnemonic().is_any({"ret", "exit"})) {
        put("bra $detshim_thread_ends;");
      } else if (variant > Variant::plain && line.mnemonic().is("griddepcontrol") &&
                 line.mnemonic().has("wait")) {
        // It is launched in plain stream order, and would wait again for each thread that it stands in for.
        edits[line.text.data()] = {line.text.size(), ""};
      } else if (variant == Variant::prefetch && line.mnemonic().is("ld") && line.space() == Space::global) {
        put(std::string(kTemporaries) + generic_address(line) + prefetches(line) + bound(line.text));
      } else if (variant == Variant::grouped || !plan_.variables.empty()) {
        edits[line.text.data()] = {line.text.size(), kept(line, variant)};
      }
    }
    if (watches) {
      for (const LoadRun& run : load_runs_in(plan_)) run_twice_if_it_strays(run, variant, edits);
    }
    return edited(plan_.kernel.body.value(), edits);
  }

  // As an add of nothing to no address.
  [[nodiscard]] std::string let_go(int index) const {
    return formatted("{{\n{}mov.b64 %detshim_at, 0;\nmov.pred %detshim_watched, 0;\n{}}}\n", kTemporaries,
                     hold(plan_.code.lines[index], plan_.changes.at(index)));
  }

  [[nodiscard]] std::size_t word_of_window(std::size_t window) const {
    return word_of_variable(plan_.variables.size()) + window;
  }

 private:
  static constexpr Text kTemporaries =
      ".reg .b64 %detshim_at, %detshim_low, %detshim_high, %detshim_begin, %detshim_bytes, %detshim_limbs, "
      "%detshim_part64;\n"
      ".reg .b32 %detshim_part32, %detshim_first32, %detshim_count;\n.reg .b16 %detshim_part16;\n.reg .pred "
      "%detshim_test;\n"
      "mov.b64 %detshim_low, 0;\nmov.b64 %detshim_high, 0;\n";

  static std::string unless_guarded(const Line& line) {
    return line.guard ? formatted("@{}{} bra $detshim_done;\n", line.is_negated ? "" : "!", line.guard_text)
                      : "";
  }

  static std::size_t word_of_array(std::size_t array) { return sizeof(Extra) / sizeof(Word) + 2 * array; }
  [[nodiscard]] std::size_t word_of_variable(std::size_t variable) const {
    return word_of_array(plan_.shared.size()) + variable;
  }

  // With the original module's variables, by address, in place of their names. Constants are then global.
  [[nodiscard]] std::string bound(Text text) const {
    Edits edits;
    Tokens tokens(text);
    for (Text token = tokens.next(); !token.empty(); token = tokens.next()) {
      if (const auto found = std::ranges::find(plan_.variables, token); found != plan_.variables.end()) {
        edits[token.data()] = {
            token.size(), formatted("%detshim_word{}", word_of_variable(found - plan_.variables.begin()))};
      } else if (Mnemonic{token}.has("const")) {
        edits[token.data() + token.find(".const")] = {Text(".const").size(), ".global"};
      }
    }
    return edited(text, edits);
  }

  [[nodiscard]] std::string kept(const Line& line, Variant variant) const {
    const bool streams = variant == Variant::grouped && is_streamed(line);
    return streams ? replaced(bound(line.text), "ld.global.", "ld.global.cs.") : bound(line.text);
  }

  [[nodiscard]] std::string generic_address(const Line& line) const {
    const Operand& address = global_address_of(line);
    const Text base = address.words.at(0);
    const bool is_register = !address.names.empty() && !plan_.code.writers[address.names[0]].empty();
    // A shared address may be in a register of either width.
    const bool is_shared = line.space() == Space::shared;
    return formatted(
        "{} %detshim_at, {};\nadd.s64 %detshim_at, %detshim_at, {};\n{}",
        is_shared && is_register ? "cvt.u64.u32" : "mov.u64", bound(base), address.offset,
        is_shared
            ? "and.b64 %detshim_at, %detshim_at, 0xffffffff;\ncvta.shared.u64 %detshim_at, %detshim_at;\n"
            : "");
  }

  [[nodiscard]] std::string for_array(Text op, int bytes, std::size_t array) const {
    const SharedSums& sums = plan_.shared[array];
    return formatted(
        "cvta.shared.u64 %detshim_begin, {};\nmov.b64 %detshim_bytes, %detshim_word{};\n"
        "cvta.shared.u64 %detshim_limbs, detshim_dynamic;\n"
        "add.s64 %detshim_limbs, %detshim_limbs, %detshim_word{};\n{}",
        sums.variable.empty() ? "detshim_dynamic" : sums.variable, word_of_array(array),
        word_of_array(array) + 1, pasted(formatted("{}_shared_{}_{}", op, name_of(sums.type), bytes)));
  }

  static std::string in_table(Text op, const Line& line, DType type) {
    return pasted(formatted("{}_global_{}_{}", op, name_of(type), global_bytes_of(line)));
  }

  static std::string unless_test(const std::string& text) {
    return formatted("{{\n@%detshim_test bra $detshim_skipped;\n{}$detshim_skipped:\n}}\n", text);
  }

  static std::string in_own_slice(const std::string& update, Variant variant) {
    return variant == Variant::sliced ? pasted("is_in_other_slice") + unless_test(update) : update;
  }

  static std::string by_space(const std::string& global, const std::string& shared) {
    if (global.empty() || shared.empty()) return global + shared;
    return formatted(
        "isspacep.shared %detshim_test, %detshim_at;\n@%detshim_test bra $detshim_shared;\n{}"
        "bra $detshim_joined;\n$detshim_shared:\n{}$detshim_joined:\n",
        global, shared);
  }

  [[nodiscard]] std::string in_shared(Text op, const Line& line, const Change& change) const {
    return change.shared ? for_array(op, line.bytes(), *change.shared) : "";
  }

  [[nodiscard]] std::string with_adders(const std::string& text) const {
    if (reads_back_in_race_) return text;
    return reads_back_ && plan_.scope != Scope::vouched ? pasted("is_one_block") + unless_test(text) : "";
  }

  [[nodiscard]] std::string test_if_inside(std::size_t window) const {
    return formatted(
        "mov.b64 {{%detshim_first32, %detshim_count}}, %detshim_word{};\nshr.u64 %detshim_bytes, "
        "%detshim_at, {};\n"
        "cvt.u32.u64 %detshim_part32, %detshim_bytes;\nsub.s32 %detshim_part32, %detshim_part32, "
        "%detshim_first32;\n"
        "setp.lt.u32 %detshim_test, %detshim_part32, %detshim_count;\n",
        word_of_window(window), kGranuleLog2);
  }

  // `excuses` are instructions that may set %detshim_test, and so take the branch too.
  [[nodiscard]] std::string branch_if_inside(std::size_t window, Text inside, Text excuses = "") const {
    return formatted("{}{}@%detshim_test bra {};\n", test_if_inside(window), excuses, inside);
  }

  static std::string test_if_skipped(const Line& line) {
    return line.guard ? formatted("or.pred %detshim_test, %detshim_test, {}{};\n", line.is_negated ? "" : "!",
                                  line.guard_text)
                      : "";
  }

  // Takes the run's own edits for its second copy.
  void run_twice_if_it_strays(const LoadRun& run, Variant variant, Edits& edits) const {
    const auto first = edits.lower_bound(run.text.data());
    const auto end = edits.lower_bound(run.text.data() + run.text.size());
    const Edits careful(first, end);
    edits.erase(first, end);
    Edits quick = careful;
    for (const int index : run.loads) {
      const Line& line = plan_.code.lines[index];
      quick[line.text.data()].second = formatted(
          "{{\n{}{}{}{}and.pred %detshim_kept_in, %detshim_kept_in, %detshim_test;\n{}\n}}", kTemporaries,
          generic_address(line), test_if_inside(plan_.changes.at(index).window.value()),
          test_if_skipped(line), kept(line, variant));
    }
    edits[run.text.data()] = {
        run.text.size(),
        formatted("{{\n.reg .pred %detshim_kept_in;\nmov.pred %detshim_kept_in, 1;\n{{\n{}\n}}\n"
                  "@%detshim_kept_in bra $detshim_ran;\n{{\n{}\n}}\n$detshim_ran:\n}}",
                  edited(run.text, quick), edited(run.text, careful))};
  }

  // Looks for the sums that an access is not known to go to.
  [[nodiscard]] std::string look_for_sums(const Line& line, const Change& change) const {
    std::string text;
    for (const DType type : types_) {
      if (type == change.global) continue;
      text += change.kind == Kind::load
                  ? in_table("stray_load", line, type) + unless_test(receive(plan_.code, line))
                  : in_table(change.kind == Kind::store ? "stray_store" : "stray_other", line, type);
    }
    return text;
  }

  [[nodiscard]] std::string strays(const Line& line, const Change& change) const {
    return change.window && tests_windows_ ? branch_if_inside(*change.window, "$detshim_inside") +
                                                 look_for_sums(line, change) + "$detshim_inside:\n"
                                           : "";
  }

  // Its fourth operand is a length or a predicate, with which a copy reads nothing from any address.
  [[nodiscard]] std::string test_if_masked(const Line& copy) const {
    if (copy.inputs().size() < (copy.name.find("cache_hint") == Text::npos ? 4 : 5)) return "";
    const Operand& mask = copy.input(3);
    const auto makes_predicate = [this](int writer) {
      return plan_.code.lines[writer].mnemonic().is("setp") ||
             plan_.code.lines[writer].mnemonic().has("pred");
    };
    return !mask.names.empty() && std::ranges::any_of(plan_.code.writers[mask.names[0]], makes_predicate)
               ? formatted("or.pred %detshim_test, %detshim_test, {};\n", mask.text)
               : formatted("setp.eq.or.b32 %detshim_test, {}, 0, %detshim_test;\n", mask.text);
  }

  // Nearly every access is one of these. A load goes out as it is, so that several are in flight, and is put
  // right afterwards.
  [[nodiscard]] std::string watched(const Line& line, const Change& change, Variant variant) const {
    const std::string excuses =
        (line.mnemonic().is("cp") ? test_if_masked(line) : "") + test_if_skipped(line);
    const std::string look = branch_if_inside(change.window.value(), "$detshim_inside", excuses) +
                             (variant == Variant::grouped ? "mov.pred %detshim_watched, 1;\n" : "") +
                             look_for_sums(line, change) + "$detshim_inside:\n";
    const std::string itself = kept(line, variant) + "\n";
    return formatted("{{\n{}{}{}}}", kTemporaries, generic_address(line),
                     change.kind == Kind::load ? itself + look : look + itself);
  }

  // For an access that is known to go to sums.
  [[nodiscard]] std::string meeting(Text global_op, Text shared_op, const Line& line,
                                    const Change& change) const {
    std::string global;
    if (change.global) {
      global = with_adders(formatted("mov.b64 %detshim_low, {};\n", change.races_global ? 0 : 1) +
                           in_table("check_adders", line, *change.global)) +
               in_table(global_op, line, *change.global);
    }
    return by_space(global, in_shared(shared_op, line, change));
  }

  [[nodiscard]] std::string load(const Line& line, const Change& change) const {
    return meeting("load", change.races_shared ? "racing_load" : "load", line, change) +
           receive(plan_.code, line) + strays(line, change);
  }

  [[nodiscard]] std::string hold(const Line& line, const Change& change) const {
    return replaced(in_table("hold", line, change.global.value()), "%detshim_held_",
                    held_by(static_cast<int>(&line - plan_.code.lines.data())));
  }

  // Outside its window an add is not deferred, because what reads there does not look for sums.
  [[nodiscard]] std::string add_in_global(const Line& line, const Change& change, Variant variant) const {
    if (!change.global) return "";
    const bool is_grouped = variant == Variant::grouped;
    std::string later =
        is_grouped ? "@%detshim_spare mov.b64 %detshim_low, 0;\n@%detshim_spare mov.b64 %detshim_high, 0;\n" +
                         hold(line, change)
                   : with_adders(in_table("join_adders", line, *change.global)) +
                         in_own_slice(in_table("add", line, *change.global), variant);
    if (!change.window || !tests_windows_) return later;
    const std::string now =
        change.kind == Kind::add ? bound(line.text) + "\n" : in_table("add_now", line, *change.global);
    return formatted(
        "{}{}{}bra $detshim_added;\n$detshim_later:\n{}$detshim_added:\n",
        branch_if_inside(*change.window, "$detshim_later",
                         is_grouped ? "or.pred %detshim_test, %detshim_test, %detshim_spare;\n" : ""),
        now, pasted("overlap"), later);
  }

  [[nodiscard]] std::string add(const Line& line, const Change& change, Variant variant) const {
    const std::string meter =
        variant == Variant::metered && change.global ? in_table("meter", line, *change.global) : "";
    if (variant <= Variant::grouped)
      return by_space(meter + add_in_global(line, change, variant), in_shared("add", line, change));
    if (variant == Variant::prefetch) return "bra $detshim_thread_ends;\n";
    return formatted(
        "shr.u64 %detshim_at, %detshim_at, {};\ncvt.u32.u64 %detshim_key, %detshim_at;\nbra "
        "$detshim_thread_ends;\n",
        ceil_log2(size_of(change.global.value())) + vector_log2_);
  }

  static std::string assignment(const Line& line, Text mask, Variant variant) {
    return formatted(
        "add.s32 %detshim_turn, %detshim_turn, 1;\nmov.b32 %detshim_part32, {};\n"
        "mov.b64 %detshim_high, {{%detshim_part32, %detshim_turn}};\n{}",
        mask, in_own_slice(pasted(formatted("assign_{}", line.bytes())), variant));
  }

  // Memory seems to hold zero, so the compare-and-swap succeeds once the loop expects that.
  [[nodiscard]] std::string add_by_swap(const Line& line, const Change& change, Variant variant) const {
    return formatted(
        "setp.ne.b{0} %detshim_test, {1}, 0;\n@%detshim_test bra $detshim_missed;\n{2}{3}"
        "$detshim_missed:\nmov.b{0} {4}, 0;\n",
        8 * line.bytes(), line.input(1).text, pass(line, line.input(2)), add(line, change, variant),
        line.operands[0].text);
  }

  // Memory seems to hold zeros and then ones. The bits that are the same in both tries are those assigned.
  static std::string assign_by_swap(const Line& line, Variant variant) {
    return formatted(
        "{1}setp.eq.b{0} %detshim_test, {2}, 0;\n"
        "@%detshim_test mov.b64 %detshim_first, %detshim_low;\n@%detshim_test bra $detshim_missed;\n"
        "xor.b64 %detshim_bytes, %detshim_low, %detshim_first;\ncvt.u32.u64 %detshim_part32, "
        "%detshim_bytes;\n"
        "not.b32 %detshim_part32, %detshim_part32;\n{3}$detshim_missed:\nmov.b{0} {4}, -1;\n",
        8 * line.bytes(), pass(line, line.input(2)), line.input(1).text,
        assignment(line, "%detshim_part32", variant), line.operands[0].text);
  }

  [[nodiscard]] std::string replacement(const Line& line, const Change& change, Variant variant) const {
    switch (change.kind) {
      case Kind::add: return pass(line, line.input(1)) + add(line, change, variant);
      case Kind::add_by_swap: return add_by_swap(line, change, variant);
      case Kind::assign: return pass(line, line.input(1)) + assignment(line, "-1", variant);
      case Kind::assign_by_swap: return assign_by_swap(line, variant);
      case Kind::first_guess: return receive(plan_.code, line);
      case Kind::load: return load(line, change);
      case Kind::store:
        return strays(line, change) + meeting("store", "store", line, change) + bound(line.text);
      case Kind::other: return strays(line, change) + meeting("", "other", line, change) + bound(line.text);
    }
    throw Declined("its plan is malformed");
  }

  const Deferral& plan_;
  unsigned vector_log2_;
  bool tests_windows_;
  std::set<DType> types_;
  bool reads_back_ = false;
  bool reads_back_in_race_ = false;
};

}  // namespace

std::string body_of(const Deferral& plan, Variant variant, unsigned vector_log2, bool tests_windows) {
  return Writer(plan, vector_log2, tests_windows).body(variant);
}

std::string let_go_of(const Deferral& plan, int index) { return Writer(plan).let_go(index); }

std::string held_by(int index) { return formatted("%detshim_held{}_", index); }

std::size_t extra_words(const Deferral& plan) { return Writer(plan).word_of_window(plan.windows.size()); }

}  // namespace detshim::rewriter
