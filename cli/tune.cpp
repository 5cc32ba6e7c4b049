// detshim tune: runs a job whose tuners may time, and adds their winners to a lock file.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstring>

#include "base/counted.h"
#include "base/formatted.h"
#include "base/replace_file.h"
#include "cli/preload.h"
#include "cli/temporary_folder.h"
#include "formats/lock_file.h"

namespace detshim::cli {
namespace {

namespace fs = std::filesystem;

pid_t tuned_job = 0;

// The job keeps the terminal, and so gets its Ctrl-C. What it has timed by then is kept.
int status_of(const std::vector<std::string>& command) {
  tuned_job = fork();
  if (tuned_job < 0) throw std::runtime_error(formatted("cannot start a process: {}", std::strerror(errno)));
  if (tuned_job == 0) _exit(execute(command));
  for (const int number : {SIGINT, SIGQUIT}) std::signal(number, SIG_IGN);
  for (const int number : {SIGTERM, SIGHUP})
    std::signal(number, [](int received) { kill(tuned_job, received); });
  int status = 0;
  waitpid(tuned_job, &status, 0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// The lowest rank wins.
LockFile merge_journals(const fs::path& folder) {
  std::vector<std::pair<unsigned, std::string>> journals;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.extension() != ".journal") continue;
    const std::string name = path.filename();
    unsigned rank = 0;
    std::from_chars(name.data(), name.data() + name.size(), rank);
    journals.emplace_back(rank, path);
  }
  std::ranges::sort(journals);
  LockFile all;
  for (const auto& [rank, path] : journals)
    all.winners.merge(LockFile::read(path, LockFile::Kind::journal).winners);
  return all;
}

LockFile lock_at(const fs::path& path) { return fs::exists(path) ? LockFile::read(path) : LockFile(); }

}  // namespace

int tune(Environment options, const std::vector<std::string>& command) {
  if (!options.contains("DETSHIM_LOCK") && read_settings(environ).lock_path.empty())
    options["DETSHIM_LOCK"] = "detshim.lock";
  const Settings settings = read_settings(environ, options);
  if (print_errors(settings.errors)) return kCannotStart;
  if (settings.lock_path.empty()) throw std::runtime_error("tune needs a lock file; name one with --lock");
  if (options.contains("DETSHIM_MODE") && settings.mode != Mode::fix)
    throw std::runtime_error("tune needs fix mode: the others stop at timing, or steer nothing");
  const fs::path path = fs::weakly_canonical(fs::absolute(settings.lock_path));
  const LockFile before = lock_at(path);
  // Beside the lock file, where the ranks on other hosts see it too.
  TemporaryFolder folder(path.parent_path() / ".detshim-tune");
  replace_file(folder.path() + "/lock", before.text(), "draft", 0666);
  options["DETSHIM_LOCK"] = folder.path() + "/lock";
  options["DETSHIM_MODE"] = "fix";
  options[kInspectionVariable] =
      Inspection{.kind = Inspection::Kind::tune, .folder = folder.path()}.to_text();
  // A cached graph would skip its tuners, and Inductor would keep their times for runs without detshim.
  options["TORCHINDUCTOR_CACHE_DIR"] = folder.path() + "/inductor";
  if (!prepare_run(options)) return kCannotStart;
  const int status = status_of(command);

  LockFile timed = merge_journals(folder.path());
  // Each task of a job may have a command of its own.
  flock(open(path.parent_path().c_str(), O_RDONLY | O_CLOEXEC), LOCK_EX);
  try {
    LockFile after = lock_at(path);
    std::size_t added = 0;
    for (const auto& [choice, winner] : timed.winners) {
      // A line that was there at the start was timed again only if it was stale.
      const auto known = after.winners.find(choice);
      if (known != after.winners.end() && (!before.winners.contains(choice) || known->second == winner))
        continue;
      after.winners[choice] = winner;
      ++added;
    }
    if (added > 0 || (status == 0 && !fs::exists(path)))
      replace_file(path, after.text(), ".detshim.lock.", 0666);
    const std::string use =
        after.winners.empty() ? "" : ". To use them: DETSHIM_LOCK=" + shell_word(path.string());
    fmt::print(stderr, "detshim: {} recorded, {} in all{}\n", counted(added, "winner"), after.winners.size(),
               printable(use));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(formatted("{}. The winners are kept in {}", error.what(), folder.keep()));
  }
  return status;
}

}  // namespace detshim::cli
