#include "cli/preload.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "base/formatted.h"
#include "cli/commands.h"
#include "formats/settings.h"

namespace detshim::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr const char* kLibrary = "libdetshim.so";

}  // namespace

std::string find_library() {
  const fs::path folder = fs::canonical("/proc/self/exe").parent_path();
  for (const fs::path& place : {folder, folder.parent_path() / "lib"}) {
    std::string library = place / kLibrary;
    if (access(library.c_str(), R_OK) != 0) continue;
    if (library.find_first_of(" :") == std::string::npos) return library;
    throw std::runtime_error(
        formatted("LD_PRELOAD cannot hold '{}', which has a space or a colon; move the folder", library));
  }
  throw std::runtime_error(formatted("{0} is neither in {1} nor in {1}/../lib", kLibrary, folder.string()));
}

std::string preloads_with(std::string_view library) {
  const char* set = std::getenv("LD_PRELOAD");
  std::vector<std::string> preloads = split(set ? set : "", " :");
  std::erase_if(preloads, [](const fs::path& other) { return other.filename() == kLibrary; });
  // Last, because a sanitizer's runtime has to come first.
  if (!library.empty()) preloads.emplace_back(library);
  return formatted("{}", fmt::join(preloads, ":"));
}

bool is_preloaded() {
  const char* preloads = std::getenv("LD_PRELOAD");
  return preloads && std::strstr(preloads, kLibrary);
}

void set_variables(const Environment& variables) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
}

int execute(const std::vector<std::string>& command) {
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = const_cast<char*>(command[i].c_str());
  execvp(words[0], words.data());
  const int error = errno;
  print_error(formatted("cannot run {}: {}", command[0], std::strerror(error)));
  return error == ENOENT ? kNotFound : kCannotExecute;
}

}  // namespace detshim::cli
