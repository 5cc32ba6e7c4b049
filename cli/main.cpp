// The detshim command: its options.
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "base/formatted.h"
#include "cli/commands.h"
#include "cli/preload.h"
#include "cli/traced_run.h"
#include "formats/settings.h"

namespace detshim::cli {
namespace {

// Those of --db, or else of the variable.
Paths signature_paths(const Environment& options) {
  Settings settings = read_settings(environ, options);
  for (const std::string& error : settings.errors) {
    if (error.starts_with("DETSHIM_DB=")) throw std::runtime_error(error);
  }
  return std::move(settings.database_paths);
}

// The option only hands its text to the variable, so that both have one parser.
void add_setting(CLI::App& command, const Setting& setting, const Settings& defaults,
                 Environment& variables) {
  const std::string usual = setting.text(defaults);
  const std::string help = formatted("{} ({}{})", replaced(setting.help, "`", ""), setting.variable,
                                     usual.empty() ? "" : ", default " + usual);
  const auto set = [&variables, &setting](const std::string& value) { variables[setting.variable] = value; };
  if (setting.is_switch()) {
    // CLI11 gives a flag without a value as "true".
    command.add_flag(setting.flag)->description(help)->each([set](const std::string& value) {
      set(value == "true" ? "1" : value);
    });
    return;
  }
  const auto set_all = [set](const Paths& values) { set(formatted("{}", fmt::join(values, ":"))); };
  CLI::Option* option =
      setting.repeats
          ? command.add_option_function<Paths>(setting.flag, set_all, help)->allow_extra_args(false)
          : command.add_option_function<std::string>(setting.flag, set, help);
  // packaging/completion.bash reads the choices from here.
  option->type_name(setting.choices.empty() ? std::string(setting.placeholder)
                                            : formatted("{{{}}}", fmt::join(setting.choices, ",")));
}

// A job's own statuses must not be taken for the wrapper's.
template <class Start>
int starting_a_job(const Start& start) {
  try {
    return start();
  } catch (const std::runtime_error& error) {
    print_error(error.what());
    return kCannotStart;
  }
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("Makes GPU programs repeatable, and says where it cannot.", "detshim");
  app.set_version_flag("--version", "detshim " DETSHIM_VERSION);
  app.require_subcommand(1);
  Paths paths;
  Environment variables;
  const auto add_for_job = [&](const char* name, const char* help, const Settings& defaults = {}) {
    CLI::App* command = app.add_subcommand(name, help);
    for (const Setting& setting : all_settings()) add_setting(*command, setting, defaults, variables);
    return command;
  };
  const auto add_with_db = [&variables](CLI::App& parent, const char* name, const char* help) {
    CLI::App* command = parent.add_subcommand(name, help);
    const auto settings = all_settings();
    add_setting(*command, *std::ranges::find(settings, std::string_view("--db"), &Setting::flag), {},
                variables);
    return command;
  };

  CLI::App* run =
      add_for_job("run", "Run a command with detshim preloaded: detshim run [options] -- COMMAND");
  run->prefix_command();
  CLI::App* tuning =
      add_for_job("tune", "Let the tuners time, and lock their winners: detshim tune [options] -- COMMAND")
          ->prefix_command();
  bool for_prolog = false;
  CLI::App* env = add_for_job("env", "Print the exports that preload detshim: eval \"$(detshim env)\"");
  env->add_flag("--task-prolog", for_prolog, "Print them for Slurm; the job's own settings win");
  bool is_self_test = false;
  CLI::App* doctor = app.add_subcommand("doctor", "Check the library, settings, driver and GPU");
  doctor->add_flag("--self-test", is_self_test)->group("");
  std::optional<int> tested_gpu;
  doctor->add_option("--patch-test", tested_gpu)->group("");

  bool as_json = false;
  InspectionOptions inspection;
  const auto add_inspection = [&](const char* name, const char* help) {
    Settings defaults;
    defaults.mode = Mode::audit;
    defaults.log = LogLevel::quiet;
    CLI::App* command = add_for_job(name, help, defaults)->prefix_command();
    command->add_option("--launches", inspection.most_launches, "Stop the job after so many launches")
        ->check(CLI::Range(std::int64_t{1}, INT64_MAX).description("N"));
    command
        ->add_option("--first", inspection.first_launches, "Launches of each kernel and shape to replay (3)")
        ->check(CLI::Range(1, 1 << 30).description("N"));
    command->add_flag("--json", inspection.as_json, "Print the result as JSON");
    return command;
  };
  CLI::App* check_job =
      add_inspection("check", "Say whether and why runs differ: detshim check [options] -- COMMAND");
  check_job->add_option("-n,--runs", inspection.runs, "How many runs to compare (3)")
      ->check(CLI::Range(2, 1000));
  CLI::App* hunt = add_inspection("hunt", "Find the kernels that vary: detshim hunt [options] -- COMMAND");

  CLI::App* scan =
      add_with_db(app, "scan", "Find order-dependent kernels in libraries, GPU code and folders");
  scan->add_option("PATH", paths)->required();
  std::string architecture;
  scan->add_option("--arch", architecture, "The GPU to judge for, such as 80, or 'all' (the local GPU's)");
  scan->add_flag("--json", as_json, "List every kernel, as JSON");
  CLI::App* report = app.add_subcommand("report", "Merge and compare reports; exit 1 unless they pass");
  report->add_option("FILE", paths)->required();
  unsigned ranks = 0;
  report->add_option("--ranks", ranks, "The job's number of ranks; exit 1 if one has no report")
      ->check(CLI::Range(1U, kMostRanks));
  unsigned tasks = 0;
  report
      ->add_option("--tasks", tasks,
                   "The job's number of Slurm tasks; exit 1 if one, or a rank, has no report")
      ->check(CLI::Range(1U, kMostRanks));

  CLI::App* signatures = app.add_subcommand("db", "Work with signatures")->require_subcommand(1);
  CLI::App* list = add_with_db(*signatures, "list", "List the signatures in force");
  list->add_flag("--json", as_json, "List them and the replacements, as JSON");
  std::string symbol;
  std::vector<std::size_t> sizes;
  CLI::App* explain =
      add_with_db(*signatures, "explain", "Say which signatures match a kernel, or why none does");
  explain->add_option("SYMBOL", symbol, "Mangled or not")->required();
  explain->add_option("--sizes", sizes, "Its parameter sizes, such as 8,8,4")
      ->delimiter(',')
      ->allow_extra_args(false);
  CLI::App* check =
      add_with_db(*signatures, "check", "Validate signature files, and test signatures against libraries");
  check->add_option("PATH", paths)->required();
  add_with_db(*signatures, "draft", "Print entries for what is uncovered or has drifted")
      ->add_option("LIBRARY", paths)
      ->required();

  // What follows "--" is the program's, whatever it looks like.
  char** const end = argv + argc;
  const std::string name = argc > 1 ? argv[1] : "";
  const bool takes_a_job = name == "run" || name == "tune" || name == "check" || name == "hunt";
  char** const dashes = takes_a_job ? std::find(argv, end, std::string_view("--")) : end;
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0
               ? 0
               : (run->parsed() || tuning->parsed() || env->parsed() ? kCannotStart : kBadInput);
  }
  if (takes_a_job) {
    std::vector<std::string> command = app.get_subcommand(name)->remaining();
    command.insert(command.end(), command.empty() && dashes != end ? dashes + 1 : dashes, end);
    if (command.empty() || command[0].starts_with('-')) {
      print_error(command.empty() ? formatted("name a command: detshim {} [options] -- COMMAND", name)
                                  : formatted("detshim {} has no option {}", name, command[0]));
      return run->parsed() || tuning->parsed() ? kCannotStart : kBadInput;
    }
    if (run->parsed()) return starting_a_job([&] { return cli::run(variables, command); });
    if (tuning->parsed()) return starting_a_job([&] { return tune(variables, command); });
    inspection.tries_remedies =
        !variables.contains("DETSHIM_MODE") && !std::getenv("DETSHIM_MODE") && !is_preloaded();
    if (!prepare_inspection(variables)) return kBadInput;
    inspection.command = std::move(command);
    return hunt->parsed() ? cli::hunt(inspection) : cli::check(inspection);
  }
  if (env->parsed())
    return starting_a_job(
        [&] { return for_prolog ? env_for_task_prolog(variables) : env_for_shell(variables); });
  if (tested_gpu) return patch_test(*tested_gpu);
  if (doctor->parsed()) return is_self_test ? self_test() : cli::doctor();
  if (report->parsed()) return cli::report(paths, ranks, tasks);
  if (check->parsed()) return db_check(signature_paths(variables), paths);
  const Database database(all_replacements(), signature_paths(variables));
  if (print_errors(database.errors())) return kBadInput;
  if (scan->parsed()) return cli::scan(database, paths, architecture, as_json);
  if (list->parsed()) return db_list(database, as_json);
  if (explain->parsed())
    return db_explain(database, symbol, sizes.empty() ? std::nullopt : std::optional(sizes));
  return db_draft(database, paths);
}

}  // namespace
}  // namespace detshim::cli

int main(int argc, char** argv) {
  try {
    const int status = detshim::cli::parse_and_run(argc, argv);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write the output");
    return status;
  } catch (const detshim::cli::Interrupted& interruption) {
    // A shell goes on with its script unless its child dies of the signal.
    std::signal(interruption.signal, SIG_DFL);
    std::raise(interruption.signal);
    return 128 + interruption.signal;
  } catch (const std::exception& error) {
    detshim::cli::print_error(error.what());
    return detshim::cli::kBadInput;
  }
}
