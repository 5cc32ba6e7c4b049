// detshim run and detshim env: the two ways to give a job its environment.
#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/preload.h"
#include "formats/lock_file.h"
#include "formats/settings.h"

namespace detshim::cli {
namespace {

// The program may change directory before detshim reads a path. What is off or bad stays as it was typed.
Environment with_absolute_paths(Environment options) {
  const Settings parsed = read_settings(environ, options);
  for (const Setting& setting : all_settings()) {
    if (!options.contains(setting.variable) || parsed.refused.contains(setting.variable)) continue;
    if (const std::string value = setting.absolute(parsed); !value.empty()) options[setting.variable] = value;
  }
  return options;
}

// A mistake is cheaper to hear of now than once the job has started.
bool print_mistakes() {
  const Settings settings = read_settings(environ);
  const Database database(all_replacements(), settings.database_paths);
  bool has_any = print_errors(settings.errors);
  has_any |= print_errors(database.errors());
  try {
    if (!settings.lock_path.empty()) LockFile::read(settings.lock_path);
  } catch (const std::runtime_error& error) {
    has_any |= print_errors({formatted("DETSHIM_LOCK: {}", error.what())});
  }
  return print_errors(settings.unknown_ids(database)) || has_any;
}

}  // namespace

bool prepare_run(const Environment& options) {
  set_variables(with_absolute_paths(options));
  if (print_mistakes()) return false;
  set_variables({{"LD_PRELOAD", preloads_with(find_library())}});
  return true;
}

int run(const Environment& options, const std::vector<std::string>& command) {
  return prepare_run(options) ? execute(command) : kCannotStart;
}

bool prepare_inspection(const Environment& options) {
  // The job is looked at as it is, which is with the fixes if it would have had them.
  setenv("DETSHIM_MODE", is_preloaded() ? "fix" : "audit", 0);
  setenv("DETSHIM_LOG", "quiet", 0);
  set_variables(with_absolute_paths(options));
  if (read_settings(environ).mode == Mode::off) set_variables({{"DETSHIM_MODE", "audit"}});
  return !print_mistakes();
}

int env_for_shell(const Environment& options) {
  Environment exports = with_absolute_paths(options);
  set_variables(exports);
  if (print_mistakes()) return kCannotStart;
  exports["LD_PRELOAD"] = preloads_with(find_library());
  for (const auto& [name, value] : exports)
    fmt::print("export {}='{}'\n", name, replaced(value, "'", R"('\'')"));
  return 0;
}

int env_for_task_prolog(const Environment& options) {
  const Environment defaults = with_absolute_paths(options);
  Environment exports = defaults;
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
      throw std::runtime_error(formatted("a task prolog cannot set {}, which has a line break", name));
    lines += formatted("export {}={}\n", name, value);
  }
  fmt::print("{}", lines);
  return 0;
}

}  // namespace detshim::cli
