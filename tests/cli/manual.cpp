// Writes the pieces of the manual that follow from the tables in formats/. With --check, it fails if one is
// out of date.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <stdexcept>

#include "base/formatted.h"
#include "formats/library_variables.h"
#include "formats/settings.h"

namespace detshim::test {
namespace {

std::string code(std::string_view text) { return text.empty() ? "" : formatted("`{}`", text); }

std::string table_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = replaced(cell, "|", "\\|");
  return formatted("| {} |\n", fmt::join(cells, " | "));
}

std::string option_of(const Setting& setting) {
  if (setting.is_switch()) return setting.flag;
  if (setting.choices.empty()) return formatted("{} {}", setting.flag, setting.placeholder);
  return formatted("{} {}", setting.flag, fmt::join(setting.choices, "|"));
}

std::string describe_pin(const LibraryVariable& row) {
  if (row.pinning == Pinning::among_xla_flags)
    return "gains XLA's determinism flag when XLA reads it, and what the rewriter needs";
  std::string text = formatted("{} `{}`", is_set_on_import(row) ? "is set to" : "reads as", row.safe[0]);
  if (is_set_on_import(row)) {
    text += formatted(" when `{}` is imported", row.readers.substr(0, row.readers.find('.')));
  } else if (!row.readers.empty()) {
    text += formatted(" in `{}*`", row.readers);
  }
  if (row.pinning == Pinning::on_import_without_lock) text += ", without a lock file";
  if (row.is_judged_later) return text + "; no value of yours is reported";
  return row.safe[1] ? text + formatted("; `{}` serves as well", row.safe[1]) : text;
}

std::string settings_table() {
  std::string text = "| variable | option | default | meaning | changes bits |\n|---|---|---|---|---|\n";
  for (const Setting& setting : all_settings()) {
    text += table_row({formatted("[`{}`]({})", setting.variable, setting.page), code(option_of(setting)),
                       code(setting.text({})), setting.help,
                       setting.changes_bits() ? "yes: " + code(setting.setup_key) : ""});
  }
  return text;
}

std::string ids_table() {
  std::string text = "| id | the remedy |\n|---|---|\n";
#define DETSHIM_ROW(constant, id, help) text += table_row({code(id), help});
  DETSHIM_REMEDY_IDS(DETSHIM_ROW)
#undef DETSHIM_ROW
  return text;
}

std::string pinned_table() {
  std::string text = "| variable | unless you set it, it | id |\n|---|---|---|\n";
  for (const LibraryVariable& row : kLibraryVariables) {
    if (row.pinning != Pinning::none) text += table_row({code(row.name), describe_pin(row), code(row.id)});
  }
  return text;
}

std::string recorded_list() {
  constexpr std::size_t kWidth = 120;
  std::set<std::string> names;
  for (const LibraryVariable& row : kLibraryVariables)
    names.insert(code(row.name) + (row.can_name_file ? " (file)" : ""));
  std::vector<std::string> lines{""};
  for (const std::string& name : names) {
    if (lines.back().size() + name.size() >= kWidth) lines.emplace_back();
    lines.back() += (lines.back().empty() ? "" : " ") + name + (name == *names.rbegin() ? "." : ",");
  }
  return formatted("{}\n", fmt::join(lines, "\n"));
}

// Code in backticks becomes bold.
std::string roff(const std::string& text) {
  std::string result = "\\&";
  bool is_code = false;
  for (const char c : replaced(replaced(text, "\\", "\\e"), "-", "\\-")) {
    is_code ^= c == '`';
    result += c != '`' ? std::string(1, c) : is_code ? "\\fB" : "\\fP";
  }
  return result;
}

std::string man_entry(const std::string& term, const std::string& text) {
  return formatted(".TP\n{}\n{}.\n", roff(term), roff(text));
}

std::string man_settings() {
  std::string text;
  for (const Setting& setting : all_settings()) {
    const std::string usual = setting.text({});
    text += man_entry(formatted("`{}`, `{}`", option_of(setting), setting.variable),
                      setting.help + (usual.empty() ? "" : ". Default: " + code(usual)));
  }
  return text;
}

std::string man_pinned() {
  std::string text;
  for (const LibraryVariable& row : kLibraryVariables) {
    if (row.pinning != Pinning::none) text += man_entry(code(row.name), describe_pin(row));
  }
  return text;
}

struct Piece {
  std::string file;
  std::string name;
  std::string text;
};

// `page` with the piece between its marks, which are comments.
std::string with_piece(std::string page, const Piece& piece) {
  const bool is_markdown = piece.file.ends_with(".md");
  const auto comment = [is_markdown](const std::string& text) {
    return is_markdown ? "<!-- " + text + " -->\n" : ".\\\" " + text + "\n";
  };
  const std::string mark = comment("tests/cli/manual.cpp: " + piece.name);
  const std::size_t start = page.find(mark);
  const std::size_t end = page.find(comment("end"), start);
  if (end == std::string::npos) throw std::runtime_error(piece.file + " has no marks for " + piece.name);
  return page.replace(start, end - start, mark + (is_markdown ? "\n" + piece.text + "\n" : piece.text));
}

void refresh(bool only_checks) {
  for (const Piece& piece : {Piece{"docs/usage.md", "settings", settings_table()},
                             {"docs/usage.md", "ids", ids_table()},
                             {"docs/usage.md", "pinned", pinned_table()},
                             {"docs/reports.md", "recorded", recorded_list()},
                             {"packaging/detshim.1.in", "settings", man_settings()},
                             {"packaging/detshim.1.in", "pinned", man_pinned()}}) {
    const std::string path = DETSHIM_SOURCE "/" + piece.file;
    std::ifstream file(path);
    const std::string page(std::istreambuf_iterator<char>(file), {});
    const std::string current = with_piece(page, piece);
    if (current == page) continue;
    if (only_checks)
      throw std::runtime_error(piece.file + " is out of date. Run: cmake --build " DETSHIM_BINARIES
                                            " --target manual");
    if (!(std::ofstream(path) << current << std::flush)) throw std::runtime_error("cannot write " + path);
  }
}

}  // namespace
}  // namespace detshim::test

int main(int argc, char** argv) {
  try {
    const bool only_checks = argc == 2 && std::string_view(argv[1]) == "--check";
    if (argc > 1 && !only_checks) throw std::runtime_error("usage: write_manual [--check]");
    detshim::test::refresh(only_checks);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
