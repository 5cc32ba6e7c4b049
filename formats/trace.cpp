#include "formats/trace.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/formatted.h"

namespace detshim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Difference, type, values, largest, largest_value, is_partial)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Find, symbol, parameter_sizes, library, launch, op, python_line,
                                   difference, remedy)

namespace {

double from_bfloat16(std::uint64_t bits) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
}
double from_float32(std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }
double from_float64(std::uint64_t bits) { return std::bit_cast<double>(bits); }
double from_float16(std::uint64_t bits) {
  if ((bits & 0x7c00) == 0x7c00) return NAN;
  return from_float32((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112;
}

struct Reading {
  const char* type;
  std::size_t bytes;
  double (*value)(std::uint64_t);
  std::array<std::string_view, 3> spellings;
};

constexpr std::array<Reading, 4> kReadings{{{"bfloat16", 2, from_bfloat16, {"BFloat16", "bfloat16", "bf16"}},
                                            {"float16", 2, from_float16, {"Half", "half", "_f16"}},
                                            {"float64", 8, from_float64, {"double", "f64", "OpaqueType<8>"}},
                                            {"float32", 4, from_float32, {"float", "f32", "OpaqueType<4>"}}}};

constexpr Reading kAsIntegers{
    Difference::kIntegers, 4, [](std::uint64_t bits) { return static_cast<double>(bits); }, {}};

// Memory has no types, so the first that the kernel's name mentions has to do.
const Reading& reading_for(std::string_view name) {
  const Reading* best = &kReadings.back();
  std::size_t earliest = std::string_view::npos;
  for (const Reading& reading : kReadings) {
    for (const std::string_view spelling : reading.spellings) {
      if (const std::size_t at = name.find(spelling); at < earliest)
        std::tie(earliest, best) = std::pair(at, &reading);
    }
  }
  return *best;
}

Difference difference_as(const Reading& reading, std::string_view a, std::string_view b) {
  Difference found{reading.type};
  for (std::size_t at = 0; at < std::min(a.size(), b.size()); at += reading.bytes) {
    std::uint64_t first = 0;
    std::uint64_t second = 0;
    std::memcpy(&first, &a[at], std::min(reading.bytes, a.size() - at));
    std::memcpy(&second, &b[at], std::min(reading.bytes, b.size() - at));
    if (first == second) continue;
    ++found.values;
    const double gap = std::fabs(reading.value(first) - reading.value(second));
    if (!std::isfinite(gap)) continue;
    found.largest = std::max(found.largest, gap);
    found.largest_value =
        std::max({found.largest_value, std::fabs(reading.value(first)), std::fabs(reading.value(second))});
  }
  return found;
}

}  // namespace

std::string to_text(const TraceLine& line) {
  std::string text = formatted("{} {:x} {:x} {:x} {}\n", static_cast<char>(line.kind), line.time, line.id,
                               line.hash, line.word_sum ? formatted("{:x}", *line.word_sum) : line.text);
  std::replace(text.begin(), text.end() - 1, '\n', ' ');
  return text;
}

std::optional<TraceLine> trace_line_from(std::string_view text) {
  if (text.size() < 2) return std::nullopt;
  TraceLine line{static_cast<TraceLine::Kind>(text[0])};
  const char* at = text.begin() + 2;
  for (std::uint64_t* number : {&line.time, &line.id, &line.hash}) {
    const auto [end, error] = std::from_chars(at, text.end(), *number, 16);
    if (error != std::errc() || end == text.end()) return std::nullopt;
    at = end + 1;
  }
  if (line.kind == TraceLine::Kind::upload && at != text.end()) {
    const auto [end, error] = std::from_chars(at, text.end(), line.word_sum.emplace(), 16);
    if (error != std::errc() || end != text.end()) return std::nullopt;
  } else {
    line.text.assign(at, text.end());
  }
  return line;
}

Difference Difference::between(std::string_view a, std::string_view b, std::string_view kernel_name) {
  const Reading& named = reading_for(kernel_name);
  // Floats with so few bits set are too small to be likely.
  const double likely_integers = named.bytes == 2 ? 0x1p12 : 0x1p23;
  const Difference integers = difference_as(kAsIntegers, a, b);
  return integers.largest_value < likely_integers ? integers : difference_as(named, a, b);
}

std::string to_json(const Find& find) {
  return nlohmann::json(find).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

Find find_from_json(std::string_view text) { return nlohmann::json::parse(text).get<Find>(); }

}  // namespace detshim
