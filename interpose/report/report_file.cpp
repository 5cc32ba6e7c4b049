#include "interpose/report/report_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <mutex>
#include <set>
#include <utility>

#include "base/formatted.h"
#include "base/lasting.h"
#include "base/replace_file.h"
#include "formats/job.h"
#include "formats/setup.h"
#include "interpose/report/log.h"

namespace detshim {
namespace {

namespace fs = std::filesystem;

std::string cpu_model() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(std::min(line.find(':') + 2, line.size()));
  }
  return "unknown";
}

std::string program_name() {
  std::ifstream words("/proc/self/cmdline");
  std::string word;
  std::getline(words, word, '\0');
  std::string executable = fs::path(word).filename();
  while (executable.starts_with("python") && std::getline(words, word, '\0') && word != "-c") {
    if (!word.starts_with('-')) return fs::path(word).filename();
  }
  return executable;
}

// A process holds a lock on its report, so that one with the same path can tell.
bool is_held_by_another(int file) { return flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; }

class ReportFile {
 public:
  ReportFile() {
    report.host = expand_report_path("%h");
    report.pid = getpid();
    report.rank = rank_in_job();
    if (const char* task = std::getenv("SLURM_PROCID")) report.task = task;
    report.program = program_name();
    report.setup = setup_of(settings());
    report.setup.insert({{"detshim", DETSHIM_VERSION}, {"cpu", cpu_model()}});
    if (const std::string ranks = ranks_in_job(); !ranks.empty()) report.setup["ranks"] = ranks;
  }

  void write() {
    note_variables();
    try {
      if (path_.empty()) claim();
      replace_file(path_, to_json(report), formatted(".{}.", path_.filename().string()), 0666, &held_);
    } catch (const std::system_error& error) {
      if (std::exchange(has_failed_, true)) return;
      log(LogLevel::quiet, formatted("error: cannot write the report {}: {}",
                                     expand_report_path(settings().report_path), error.code().message()));
    }
  }

  std::mutex mutex;
  Report report;
  std::set<std::string> libraries;

 private:
  // A script can assign to them after CUDA has started, and a library may have read either value. They are
  // parsed, not looked up, because detshim's own getenv hook would take this for a library asking.
  void note_variables() {
    for (const auto& [key, value] : variables_that_change_bits(environ)) {
      if (report.setup.try_emplace(key, value).first->second != value) report.setup[key + ", later"] = value;
    }
  }

  void claim() {
    const fs::path wanted = fs::absolute(expand_report_path(settings().report_path));
    fs::create_directories(wanted.parent_path());
    // Renaming over a device or a pipe would destroy it.
    if (fs::exists(wanted) && !fs::is_regular_file(wanted))
      throw std::system_error(fs::is_directory(wanted) ? EISDIR : EINVAL, std::generic_category());
    path_ = fs::weakly_canonical(wanted);
    held_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct stat status{};
    // No links: its owner has just put a newer one in its place.
    if (held_ < 0 || (!is_held_by_another(held_) && fstat(held_, &status) == 0 && status.st_nlink > 0))
      return;
    path_ = path_.parent_path() / formatted("{}.{}.{}{}", path_.stem().string(), report.host, report.pid,
                                            path_.extension().string());
    log(LogLevel::summary,
        formatted("warning: another process writes to DETSHIM_REPORT, so this one's report is {}",
                  path_.string()));
  }

  fs::path path_;
  int held_ = -1;
  bool has_failed_ = false;
};

// A script that ends in an exception runs the same exit handlers as one that is done.
void note_exit_status(int status, void* report_file) noexcept {
  auto& file = *static_cast<ReportFile*>(report_file);
  constexpr int kStatusBits = 0xff;
  if ((status & kStatusBits) == 0 || file.report.pid != getpid()) return;
  best_effort([&] {
    const std::scoped_lock lock(file.mutex);
    file.report.exit_status = status & kStatusBits;
    // If CUDA was first used before main, the summary's handler has run already.
    if (file.report.state == Report::State::exited) file.write();
  });
}

void with_file(const std::function<void(ReportFile&)>& change) {
  if (settings().report_path.empty()) return;
  struct WatchedFile : ReportFile {
    WatchedFile() { on_exit(note_exit_status, static_cast<ReportFile*>(this)); }
  };
  ReportFile& file = immortal<WatchedFile>();
  const std::scoped_lock lock(file.mutex);
  change(file);
}

// The frameworks and NVIDIA's wheels that are installed beside a library.
void note_packages(const fs::path& library, Report& report) {
  constexpr std::array kWanted{"cupy",       "jax", "keras", "numpy", "nvidia_",
                               "tensorflow", "tf_", "torch", "triton"};
  fs::path folder = library.parent_path();
  for (int level = 0; level < 4; ++level, folder = folder.parent_path()) {
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
      const std::string stem = entry.path().stem();
      const auto starts = [&stem](const char* prefix) { return stem.starts_with(prefix); };
      if (entry.path().extension() != ".dist-info" || std::ranges::none_of(kWanted, starts)) continue;
      report.setup["package " + stem.substr(0, stem.find('-'))] = stem.substr(stem.find('-') + 1);
    }
  }
}

}  // namespace

void note_setup(const std::string& key, const std::string& value) {
  with_file([&](ReportFile& file) { file.report.setup[key] = value; });
}

void note_library(const std::string& path) {
  with_file([&](ReportFile& file) {
    if (!file.libraries.insert(path).second) return;
    std::error_code gone;
    const fs::path real = fs::canonical(path.empty() ? "/proc/self/exe" : path, gone);
    if (gone) return;
    const std::string name = real.filename();
    file.report.setup["library " + name.substr(0, name.find(".so"))] =
        formatted("{}, {} bytes", name, fs::file_size(real, gone));
    note_packages(real, file.report);
  });
}

void write_report(Report::State state, Counts (*counts)()) {
  with_file([&](ReportFile& file) {
    // Other threads go on while the process ends.
    file.report.state = std::max(file.report.state, state);
    file.report.counts = counts();
    file.write();
  });
}

}  // namespace detshim
