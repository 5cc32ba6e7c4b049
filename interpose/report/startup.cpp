#include "interpose/report/startup.h"

#include <set>

#include "base/formatted.h"
#include "interpose/report/log.h"
#include "interpose/report/report_file.h"
#include "interpose/report/summary.h"
#include "replacements/specs.h"

namespace detshim {
namespace {

// The job goes on without such a setting, but must not pass for one that ran as it was told to.
void count_as_ignored(std::string_view variable) {
  tally(Outcome::not_fixed, variable, "it was not followed, so the bits may not be those that it asks for")
      .add();
}

const Database* load_and_report() {
  const auto* database = new Database(all_replacements(), settings().database_paths);
  note_setup("database", formatted("{:016x}", database->hash()));
  if (!settings().lock_path.empty()) note_setup("lock", loaded_lock().file.hash());
  enable_summary();
  std::vector<std::string> errors = settings().errors;
  for (const std::string& text : database->errors())
    errors.push_back(formatted("DETSHIM_DB: {}; that file is left out", text));
  if (!loaded_lock().error.empty()) errors.push_back(formatted("DETSHIM_LOCK: {}", loaded_lock().error));
  const auto unknown_ids = settings().unknown_ids(*database);
  errors.insert(errors.end(), unknown_ids.begin(), unknown_ids.end());
  for (const std::string& text : settings().unknown_names) log(LogLevel::quiet, "warning: " + text);
  for (const std::string& text : errors) log(LogLevel::quiet, "error: " + text);
  if (!errors.empty() && settings().mode == Mode::strict) stop("correct the errors above");
  std::set<std::string> ignored = settings().refused;
  if (!database->errors().empty()) ignored.insert("DETSHIM_DB");
  if (!loaded_lock().error.empty()) ignored.insert("DETSHIM_LOCK");
  if (!unknown_ids.empty()) ignored.insert("DETSHIM_DISABLE");
  for (const Setting& setting : all_settings()) {
    if (setting.changes_bits() && ignored.contains(setting.variable)) count_as_ignored(setting.variable);
  }
  return database;
}

}  // namespace

const LoadedLock& loaded_lock() {
  static const LoadedLock* loaded = [] {
    try {
      return new LoadedLock{settings().lock_path.empty() ? LockFile() : LockFile::read(settings().lock_path),
                            ""};
    } catch (const std::runtime_error& error) {
      return new LoadedLock{{}, error.what()};
    }
  }();
  return *loaded;
}

const Database& start_up() {
  static const Database* database = load_and_report();
  return *database;
}

}  // namespace detshim
