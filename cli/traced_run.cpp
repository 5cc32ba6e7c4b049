#include "cli/traced_run.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/formatted.h"
#include "cli/preload.h"
#include "cli/temporary_folder.h"

namespace detshim::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
volatile std::sig_atomic_t ending_signal = 0;

const std::string* interned(std::string text) {
  static std::set<std::string> all;
  return &*all.insert(std::move(text)).first;
}

// The files that the job's processes write, read as they grow.
class TraceFolder {
 public:
  [[nodiscard]] const std::string& path() const { return folder_.path(); }

  void read_into(Trace& trace) {
    for (const fs::path& path : fs::directory_iterator(folder_.path())) {
      Process& process = processes_[path];
      std::ifstream file(path);
      file.seekg(process.read_bytes);
      // A line without its break is still being written.
      for (std::string text; std::getline(file, text) && !file.eof();
           process.read_bytes += std::ssize(text) + 1) {
        const auto line = trace_line_from(text);
        if (!line) throw std::runtime_error(formatted("{} is damaged", path.string()));
        take(*line, process, trace);
      }
    }
  }

 private:
  struct Process {
    std::streamoff read_bytes = 0;
    const std::string* rank = nullptr;
    std::map<std::uint64_t, const std::string*> kernels;
  };

  static void take(const TraceLine& line, Process& process, Trace& trace) {
    using enum TraceLine::Kind;
    const std::size_t space = line.text.find(' ');
    switch (line.kind) {
      case rank: process.rank = interned(line.text); break;
      case kernel: process.kernels[line.id] = interned(line.text); break;
      case launch:
        ++trace.launches;
        trace.events.push_back({line.time, line.hash, 0, process.kernels.at(line.id), process.rank, launch});
        break;
      case upload:
        trace.word_sum =
            trace.word_sum && line.word_sum ? std::optional(*trace.word_sum + *line.word_sum) : std::nullopt;
        [[fallthrough]];
      case download:
        trace.events.push_back({line.time, line.hash, line.id, nullptr, process.rank, line.kind});
        break;
      case replay: ++trace.replays; break;
      case skip: trace.skipped[line.text.substr(space + 1)].insert(line.text.substr(0, space)); break;
      case find: trace.finds.push_back(find_from_json(line.text)); break;
      case limit: trace.reached_limit = true; break;
    }
  }

  TemporaryFolder folder_{fs::absolute(fs::temp_directory_path()) / "detshim"};
  std::map<fs::path, Process> processes_;
};

// In a process group of its own, so that all of it can be ended.
class Job {
 public:
  Job(const std::vector<std::string>& command, const Environment& variables) : id_(fork()) {
    if (id_ < 0) throw std::runtime_error(formatted("cannot start a process: {}", std::strerror(errno)));
    setpgid(id_, 0);
    if (id_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (const int empty = open("/dev/null", O_RDONLY | O_CLOEXEC); empty >= 0) dup2(empty, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    set_variables(variables);
    _exit(execute(command));
  }

  // A launcher gets a moment to end the processes that left its group.
  ~Job() {
    kill(-id_, SIGTERM);
    for (int i = 0; i < 100 && !has_ended(); ++i) std::this_thread::sleep_for(20ms);
    kill(-id_, SIGKILL);
    while (waitpid(-id_, nullptr, 0) > 0) {
    }
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  bool has_ended() {
    if (int status = 0; !status_ && waitpid(id_, &status, WNOHANG) == id_) status_ = status;
    return status_.has_value();
  }

  [[nodiscard]] std::string failure() const {
    const int status = status_.value_or(0);
    if (WIFSIGNALED(status)) return formatted("the job was ended by signal {}", WTERMSIG(status));
    return status == 0 ? "" : formatted("the job failed with status {}", WEXITSTATUS(status));
  }

 private:
  pid_t id_;
  std::optional<int> status_;
};

// The cursor goes back to the start, so that the job's own output overwrites the line.
void show_progress(const std::string& text) {
  if (isatty(STDERR_FILENO)) fmt::print(stderr, "{}\033[K\r", text);
}

}  // namespace

Trace run_traced(const std::vector<std::string>& command, Inspection inspection, const std::string& title) {
  for (const int number : kEndingSignals) std::signal(number, [](int received) { ending_signal = received; });
  // The job's orphans become this process's children, so that it can wait for them too.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  TraceFolder folder;
  inspection.folder = folder.path();
  Environment variables{{"LD_PRELOAD", preloads_with(find_library())},
                        {kInspectionVariable, inspection.to_text()}};
  if (inspection.kind == Inspection::Kind::hunt) {
    // Each replay reads all the memory that the job holds.
    for (const auto& [name, value] :
         {std::pair("TF_FORCE_GPU_ALLOW_GROWTH", "true"), {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"}}) {
      if (!std::getenv(name)) variables[name] = value;
    }
  }
  Trace trace;
  {
    Job job(command, variables);
    for (int turn = 0; !job.has_ended() && !trace.reached_limit && ending_signal == 0; ++turn) {
      std::this_thread::sleep_for(20ms);
      if (turn % 10 != 0) continue;
      folder.read_into(trace);
      show_progress(inspection.kind == Inspection::Kind::hunt
                        ? formatted("{}: {} launches, {} replayed, {} found", title, trace.launches,
                                    trace.replays, trace.finds.size())
                        : formatted("{}: {} launches", title, trace.launches));
    }
    trace.failure = job.failure();
  }
  show_progress("");
  if (ending_signal != 0) throw Interrupted(ending_signal);
  folder.read_into(trace);
  if (trace.reached_limit) trace.failure.clear();
  if (trace.failure.empty() && trace.launches == 0) trace.failure = "the job launched no GPU kernel";
  std::ranges::stable_sort(trace.events, {}, &Event::time);
  std::ranges::stable_sort(trace.finds, {}, &Find::launch);
  return trace;
}

}  // namespace detshim::cli
