// detshim run and detshim env: the two ways to give a job its environment.
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/preload.h"
#include "formats/settings.h"

namespace detshim::cli {
namespace {

// The program may change directory before detshim reads a path. What is off or bad stays as it was typed.
Variables with_absolute_paths(Variables options) {
  const Settings parsed = read_settings(environ, options);
  const auto replace = [&](const char* name, const std::string& value) {
    if (options.contains(name) && !parsed.refused.contains(name) && !value.empty()) options[name] = value;
  };
  const auto absolute = [](const std::string& path) {
    return path.empty() ? path : std::filesystem::absolute(path).string();
  };
  replace("DETSHIM_CACHE", absolute(parsed.cache_folder));
  Paths signatures = parsed.database_paths;
  std::ranges::transform(signatures, signatures.begin(), absolute);
  replace("DETSHIM_DB", fmt::format("{}", fmt::join(signatures, ":")));
  std::string report = parsed.report_path;
  if (!report.empty() && !report.starts_with('/') && !report.starts_with("%q"))
    report.insert(0, replaced((std::filesystem::current_path() / "").string(), "%", "%%"));
  replace("DETSHIM_REPORT", report);
  return options;
}

// A mistake is cheaper to hear of now than once the job has started.
bool print_mistakes() {
  const Settings settings = read_settings(environ);
  const Database database(settings.database_paths);
  bool has_any = print_errors(settings.errors);
  has_any |= print_errors(database.errors());
  return print_errors(settings.unknown_ids(database)) || has_any;
}

}  // namespace

int run(const Variables& options, const std::vector<std::string>& command) {
  set_variables(with_absolute_paths(options));
  if (print_mistakes()) return kCannotStart;
  set_variables({{"LD_PRELOAD", preloads_with(find_library())}});
  return execute(command);
}

bool prepare_inspection(const Variables& options) {
  // The job is looked at as it is, which is with the fixes if it would have had them.
  setenv("DETSHIM_MODE", is_preloaded() ? "fix" : "audit", 0);
  setenv("DETSHIM_LOG", "quiet", 0);
  set_variables(with_absolute_paths(options));
  if (read_settings(environ).mode == Mode::off) set_variables({{"DETSHIM_MODE", "audit"}});
  return !print_mistakes();
}

int env_for_shell(const Variables& options) {
  Variables exports = with_absolute_paths(options);
  set_variables(exports);
  if (print_mistakes()) return kCannotStart;
  exports["LD_PRELOAD"] = preloads_with(find_library());
  for (const auto& [name, value] : exports)
    fmt::print("export {}='{}'\n", name, replaced(value, "'", R"('\'')"));
  return 0;
}

int env_for_task_prolog(const Variables& options) {
  const Variables defaults = with_absolute_paths(options);
  Variables exports = defaults;
  std::erase_if(exports, [](const auto& variable) { return std::getenv(variable.first.c_str()) != nullptr; });
  set_variables(exports);
  if (read_settings(environ).mode == Mode::off) {
    const std::string others = preloads_with("");
    fmt::print("{}\n", others.empty() ? "unset LD_PRELOAD" : "export LD_PRELOAD=" + others);
    return 0;
  }
  exports["LD_PRELOAD"] = preloads_with(find_library());
  // The job's own mistakes are for the library to tell, if the job turns out to use CUDA.
  clearenv();
  set_variables(defaults);
  if (print_mistakes()) return kCannotStart;
  // Slurm takes the rest of the line as it is, quotes included.
  std::string lines;
  for (const auto& [name, value] : exports) {
    if (value.find('\n') != std::string::npos)
      throw std::runtime_error(fmt::format("a task prolog cannot set {}, which has a line break", name));
    lines += fmt::format("export {}={}\n", name, value);
  }
  fmt::print("{}", lines);
  return 0;
}

}  // namespace detshim::cli
