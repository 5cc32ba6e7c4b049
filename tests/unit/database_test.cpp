#include "kernel_db/database.h"

#include <boost/test/unit_test.hpp>

#include "base/text.h"
#include "kernel_db/arguments.h"
#include "kernel_db/signature_file.h"
#include "replacements/specs.h"
#include "tests/support/process.h"

namespace detshim::test {
namespace {

using Sizes = std::vector<std::size_t>;

std::string verdict(const Match& match) {
  if (!match.signature) return "unknown";
  if (match.remedy == Remedy::rewrite) return "rewrite";
  if (match.remedy != Remedy::redirect) return match.remedy == Remedy::pass ? "pass" : "report";
  std::string text(match.signature->replacement->name);
  for (const auto& [option, value] : match.options) text.append(" ").append(option).append("=").append(value);
  return text;
}

std::string format_1_text() { return read_file(DETSHIM_FORMAT_1_FILE); }

// The error that the format 1 file gives once `from` is changed to `to`.
std::string error_after(const std::string& from, const std::string& to) {
  std::string text = format_1_text();
  try {
    parse_signatures(text.replace(text.find(from), from.size(), to), "my.toml", all_replacements());
  } catch (const SignatureError& error) {
    return error.what();
  }
  return "no error";
}

const std::string kRowSum = "void sum_rows<double>(Matrix<double>, int, double*, double)";

}  // namespace

BOOST_AUTO_TEST_CASE(real_tensorflow_symbols_match_and_no_other_layout_does) {
  const Database database(all_replacements());
  std::ifstream table(DETSHIM_TENSORFLOW_KERNELS);
  int redirects = 0;
  std::string releases, size_list, expected, symbol;  // NOLINT(readability-isolate-declaration)
  std::getline(table, releases);
  while (std::getline(table, releases, '\t') && std::getline(table, size_list, '\t') &&
         std::getline(table, expected, '\t') && std::getline(table, symbol)) {
    BOOST_TEST_INFO_SCOPE(symbol);
    std::istringstream words(size_list);
    Sizes sizes(std::istream_iterator<std::size_t>(words), {});
    const Match match = database.match(demangle(symbol), sizes);
    BOOST_TEST(verdict(match) == expected);
    if (match.remedy != Remedy::redirect) continue;
    ++redirects;
    sizes[1] += 8;
    const Match changed = database.match(demangle(symbol), sizes);
    BOOST_TEST(verdict(changed) == (match.signature->harmless ? "pass" : "report"));
    BOOST_TEST(has(changed.reason, "parameter sizes") != match.signature->harmless);
  }
  BOOST_TEST(redirects > 60);
}

BOOST_AUTO_TEST_CASE(a_sum_of_maxima_is_not_passed_as_a_maximum) {
  const auto name =
      "void Eigen::internal::OuterReductionKernel<16, "
      "Eigen::TensorReductionOp<Eigen::internal::SumReducer<float>, "
      "Eigen::TensorReductionOp<Eigen::internal::MaxReducer<float, 0> > > "
      ">(Eigen::internal::SumReducer<float>, int)";
  BOOST_TEST(verdict(Database(all_replacements()).match(name, Sizes{1, 4})) == "rewrite");
}

BOOST_AUTO_TEST_CASE(swapped_parameters_of_equal_size_are_reported) {
  const auto name =
      "void tensorflow::UnsortedSegmentCustomKernel<float, int, tensorflow::AtomicSumOpGpu>("
      "long, long, long, float const*, int const*, float*)";
  BOOST_TEST(verdict(Database(all_replacements()).match(name, Sizes(6, 8))) == "report");
  BOOST_TEST(verdict(Database(all_replacements()).match("void other<float>(float*)", Sizes{8})) == "unknown");
}

BOOST_AUTO_TEST_CASE(patterns) {
  const CaptureTable captures{{"T", {{"long", "a"}, {"long long", "b"}}}};
  const Pattern pattern(R"(f<{T}, *>({T}\*))", captures);
  BOOST_TEST(pattern.match("f<long long, g<h<1> > >(long long*)").value().at("T") == "b");
  BOOST_TEST(!pattern.match("f<long, 1>(long long*)"));
  BOOST_TEST(!pattern.match("f<long, 1>(long&)"));
  BOOST_TEST(!pattern.match("f<long, 1>(long*) const"));
  BOOST_TEST(!Pattern("*a*a*a*a*a*a*a*a*b", {}).match(std::string(500, 'a')));
  BOOST_TEST(demangle("f") == "f");
  BOOST_TEST(demangle("_Z1fi") == "f(int)");
}

BOOST_AUTO_TEST_CASE(a_format_1_file_loads_whole_and_wins_over_the_built_in_signatures) {
  const Database database(all_replacements(), std::vector<std::string>{DETSHIM_FORMAT_1_FILE});
  BOOST_TEST(database.errors().empty());
  BOOST_TEST(verdict(database.match(kRowSum, Sizes{16, 4, 8, 8})) == "row_sum dtype=f64 map=identity");
  BOOST_TEST(verdict(database.match(kRowSum, Sizes{16, 4, 8, 4})) == "report");
  BOOST_TEST(verdict(database.match("histogram(int)", Sizes{4})) == "report");
  const auto scatter = "void tensorflow::scatter_op_gpu::ScatterOpCustomKernel<float>()";
  BOOST_TEST(verdict(database.match(scatter, {})) == "pass");
  BOOST_TEST(verdict(Database(all_replacements()).match(scatter, {})) == "report");
}

BOOST_AUTO_TEST_CASE(struct_fields_are_read_only_if_the_checks_hold) {
  const Database database(all_replacements(), std::vector<std::string>{DETSHIM_FORMAT_1_FILE});
  const Sizes sizes{16, 4, 8, 8};
  const Match match = database.match(kRowSum, sizes);
  double out = 0;
  struct {
    const void* data;
    int rows, columns;
  } matrix{&sizes, 3, 5};
  int rows = 3;
  void* out_pointer = &out;
  const std::vector<const void*> values{&matrix, &rows, static_cast<const void*>(&out_pointer), &out};
  const Arguments arguments(match, sizes, values, {});
  BOOST_TEST((arguments.pointer("data") == &sizes && arguments.count("columns") == 5 &&
              arguments.pointer("out") == &out));
  std::swap(matrix.rows, matrix.columns);
  BOOST_CHECK_THROW(Arguments(match, sizes, values, {}), Declined);
}

BOOST_AUTO_TEST_CASE(errors_name_the_line_and_the_cause) {
  for (const auto& [from, to, message] : std::initializer_list<std::array<const char*, 3>>{
           {"format = 1\n", "format = 2\n", "my.toml:2: this is format 2"},
           {"format = 1\n", "", "'format' is missing"},
           {"[captures]", "[captures", "my.toml:4:"},
           {"verified =", "v\u00e9rified =", "my.toml:15:"},
           {"verified =", "verifed =", "my.toml:15: unknown key 'verifed'"},
           {"remedy = \"report\"", "remedy = \"fix\"", "unknown remedy 'fix'; expected one of: pass"},
           {"= \"row_sum\"", "= \"sum\"", "unknown replacement 'sum'"},
           {"\"f64\"", "\"c64\"", "unknown dtype 'c64'"},
           {", out = 5", "", "'out' is missing"},
           {"out = 5", "out = 6", "there is no parameter 6"},
           {"arguments.out = 2", "arguments.out = 1", "a pointer has 8"},
           {"offset = 12", "offset = 14", "beyond its parameter's 16 bytes"},
           {"checks =", "# checks =", "add 'checks'"},
           {"Matrix<{T}>", "Matrix<{U}>", "{U}, which [captures] lacks"},
           {"[16, 4, 8, \"{T}\"]", "[16, 4, \"8\"]", "a number or \"{Capture}\""},
           {"mine.histogram", "mine.row_sum", "used twice"},
       }) {
    BOOST_TEST(has(error_after(from, to), message), error_after(from, to));
  }
}

BOOST_AUTO_TEST_CASE(a_folder_loads_its_good_files_and_names_the_bad) {
  const TemporaryFolder folder;
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : format_1_text()) windows += c == '\n' ? std::string("\r\n") : std::string(1, c);
  folder.write("a.toml", "nonsense");
  folder.write("b.toml", windows);
  folder.write("notes.txt", "nonsense");
  const Database database(all_replacements(), std::vector{folder.path()});
  BOOST_TEST((database.errors().size() == 1 && has(database.errors().at(0), "a.toml:1")));
  BOOST_TEST(verdict(database.match("histogram(int)", Sizes{4})) == "report");
}

BOOST_AUTO_TEST_CASE(a_files_ending_counts_in_any_case_and_its_content_makes_the_hash) {
  const TemporaryFolder folder;
  folder.write("a.TOML", format_1_text());
  std::filesystem::create_directory(folder.path() + "/folder.toml");
  const Database database(all_replacements(), std::vector{folder.path()});
  BOOST_TEST(database.errors().empty());
  BOOST_TEST(verdict(database.match("histogram(int)", Sizes{4})) == "report");
  BOOST_TEST(database.hash() ==
             Database(all_replacements(), std::vector<std::string>{DETSHIM_FORMAT_1_FILE}).hash());
  folder.write("a.TOML", replaced(format_1_text(), "histogram", "other"));
  BOOST_TEST(database.hash() != Database(all_replacements(), std::vector{folder.path()}).hash());
}

}  // namespace detshim::test
