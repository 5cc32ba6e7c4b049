// What a process under `detshim check` or `detshim hunt` tells the command. The two can be of different
// releases, so a line only gains what is optional.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace detshim {

struct TraceLine {
  enum class Kind : char {
    rank = 'P',      // text
    kernel = 'K',    // `id` stands for the symbol and launch shape in `text`, with a space between them
    launch = 'L',    // of kernel `id`; `hash` is that of its seeds, if it makes random numbers
    upload = 'U',    // `id` bytes with this `hash` and `word_sum`
    download = 'D',  // `id` bytes with this `hash`
    replay = 'R',    // a launch was replayed
    skip = 'S',      // `text` is a symbol, a space and why it was not replayed
    find = 'F',      // `text` is a Find
    limit = 'X',     // the process stopped at the chosen number of launches
  };

  Kind kind;
  std::uint64_t id = 0;
  std::uint64_t hash = 0;
  std::string text{};
  std::uint64_t time = 0;  // orders the lines of several processes
  // Of the hashes of an upload's 32-bit words, so the total is the same however these are ordered or split
  // among copies. It stands where other lines have their text. 0.5.1 wrote none.
  std::optional<std::uint64_t> word_sum{};
};

// With its line break.
std::string to_text(const TraceLine& line);
std::optional<TraceLine> trace_line_from(std::string_view text);

// How the outputs of two launches from one state differ.
struct Difference {
  static constexpr const char* kIntegers = "int32";

  std::string type;  // that the bytes were read as
  std::uint64_t values = 0;
  double largest = 0;        // among finite values
  double largest_value = 0;  // of those that differ
  bool is_partial = false;   // only some of the memory that differs was compared

  static Difference between(std::string_view a, std::string_view b, std::string_view kernel_name);
};

// A kernel that gave different outputs from the same inputs.
struct Find {
  std::string symbol;
  std::vector<std::size_t> parameter_sizes;
  std::string library;
  std::uint64_t launch = 0;  // counted from 1
  std::string op;
  std::string python_line;
  Difference difference;  // no values: it could not be made to differ a second time
  std::string remedy;     // empty: none
};

std::string to_json(const Find& find);
Find find_from_json(std::string_view text);

}  // namespace detshim
