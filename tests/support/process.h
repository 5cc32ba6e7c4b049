// Runs a shell command and collects what it prints.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>
#include <string>

#include "cli/temporary_folder.h"

namespace detshim::test {

inline std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

struct TemporaryFolder : cli::TemporaryFolder {
  TemporaryFolder() : cli::TemporaryFolder(std::filesystem::temp_directory_path() / "detshim") {}

  // Returns the file's path.
  std::string write(const std::string& name, const std::string& text) const {  // NOLINT(*-use-nodiscard)
    std::ofstream(path() + "/" + name) << text;
    return path() + "/" + name;
  }

  [[nodiscard]] std::string read(const std::string& name) const { return read_file(path() + "/" + name); }
};

struct Output {
  int status;  // -1 after a signal
  std::string out;
  std::string err;
};

inline Output run(const std::string& command) {
  const TemporaryFolder folder;
  const std::string line =
      "exec timeout 60 env " + command + " >" + folder.path() + "/out 2>" + folder.path() + "/err";
  const int status = std::system(line.c_str());  // NOLINT(*-command-processor)
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, folder.read("out"), folder.read("err")};
}

inline std::string quoted(const std::string& word) { return "'" + word + "'"; }

// The start of a command that runs under detshim.
inline std::string preloaded() { return "LD_PRELOAD=" + quoted(DETSHIM_LIBRARY) + " "; }

inline bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

inline std::set<std::string> distinct_lines(const std::string& text) {
  std::set<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.insert(line);
  return lines;
}

}  // namespace detshim::test

// The text is often a program's output, so it is evaluated once.
#define CHECK_WHETHER(is_in, word, text, part)                                                           \
  [](const std::string& whole, const std::string& piece) {                                               \
    BOOST_TEST(detshim::test::has(whole, piece) == (is_in), word " \"" << piece << "\" in:\n" << whole); \
  }(std::string(text), std::string(part))
#define CHECK_HAS(text, part) CHECK_WHETHER(true, "expected", text, part)
#define CHECK_LACKS(text, part) CHECK_WHETHER(false, "unexpected", text, part)
