#include "interpose/lock/choices.h"

#include <unistd.h>

#include <fstream>
#include <mutex>

#include "base/formatted.h"
#include "base/hash.h"
#include "base/lasting.h"
#include "formats/job.h"
#include "interpose/launch/contexts.h"
#include "interpose/report/startup.h"
#include "interpose/report/summary.h"

namespace detshim {
namespace {

struct Recorded {
  std::mutex mutex;
  LockFile file;
};

std::optional<std::string> winner_of(const LockedChoice& choice) {
  auto& recorded = immortal<Recorded>();
  const std::scoped_lock lock(recorded.mutex);
  for (const LockFile* file : {static_cast<const LockFile*>(&recorded.file), &loaded_lock().file}) {
    if (const auto found = file->winners.find(choice); found != file->winners.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace

LockedChoice choice_of(std::string_view tuner, std::string_view name, std::string_view facts) {
  return {gpu_model(), std::string(tuner), lock_word(name), Hash().add(facts).value()};
}

std::optional<std::string> replay(std::string_view id, const LockedChoice& choice,
                                  const std::function<bool(const std::string&)>& fits) {
  auto winner = winner_of(choice);
  if (winner && fits(*winner)) {
    tally(Outcome::steered, id, "from the lock file").add();
    return winner;
  }
  if (is_recording()) {
    tally(Outcome::not_fixed, id, "timed for the lock file; later runs repeat").add();
  } else {
    tally(Outcome::steered, id,
          !has_lock() ? "chosen by rule"
          : winner    ? "chosen by rule, as the lock file's winner is not a candidate"
                      : "chosen by rule, as the lock file has no winner")
        .add();
  }
  return std::nullopt;
}

void record(const LockedChoice& choice, std::string_view winner) {
  auto& recorded = immortal<Recorded>();
  const std::scoped_lock lock(recorded.mutex);
  const std::string word = lock_word(winner);
  if (std::exchange(recorded.file.winners[choice], word) == word) return;
  // The command sorts the journals by the rank that their names start with.
  const std::string path = formatted("{}/{}.{}.journal", settings().inspection.folder,
                                     lock_word(rank_in_job()), expand_report_path("%h.%p"));
  std::ofstream journal(path, std::ios::app);
  if (!(journal << LockFile{{{choice, word}}}.text() << std::flush))
    stop(formatted("it cannot write to {}. All ranks must see the lock file's folder", path));
}

}  // namespace detshim
