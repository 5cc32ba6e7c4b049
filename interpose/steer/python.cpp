#include "interpose/steer/python.h"

#include <algorithm>
#include <atomic>

#include "base/formatted.h"
#include "base/libc_dlsym.h"
#include "formats/library_variables.h"
#include "interpose/lock/choices.h"
#include "interpose/report/log.h"
#include "interpose/report/startup.h"
#include "interpose/report/summary.h"
#include "interpose/steer/variables.h"

namespace detshim {
namespace {

using Words = std::span<const char* const>;
using Fits = bool (*)(const char* winner);

std::optional<std::string> answer_about_setup(std::string_view question, Words words) {
  if (question == "source") {
    const auto found =
        std::ranges::find(python_sources(), words[0], [](const auto& file) { return file.first; });
    return found == python_sources().end() ? std::nullopt : std::optional(std::string(found->second));
  }
  if (question == "pins") {
    std::string lines;
    for (const LibraryVariable& row : kLibraryVariables) {
      if (is_set_on_import(row)) lines += formatted("{} {}\n", row.name, row.readers);
    }
    return lines;
  }
  if (question == "bits")
    return formatted("{} {} {}", DETSHIM_VERSION, has_lock() ? loaded_lock().file.hash() : "",
                     is_recording() ? settings().inspection.folder : "");
  const auto& row = *std::ranges::find(kLibraryVariables, std::string_view(words[0]), &LibraryVariable::name);
  const bool applies = row.pinning != Pinning::on_import_without_lock || !has_lock();
  if (question == "pin")
    return applies && !settings().leaves_alone(row.id) ? std::optional(row.safe[0]) : std::nullopt;
  if (applies && !count_if_left_alone(row.id)) count_pin(row, std::getenv(row.name), words[1][0] != '\0');
  return std::nullopt;
}

// python/host.py has a function for each question.
std::optional<std::string> answer(std::string_view question, Words words, Fits fits) {
  const auto yes_if = [](bool is_so) { return is_so ? std::optional<std::string>("") : std::nullopt; };
  const auto choice = [words] { return choice_of(words[1], words[2], words[3]); };
  if (question == "leaves_alone") return yes_if(settings().leaves_alone(words[0]));
  if (question == "count_if_left_alone") return yes_if(count_if_left_alone(words[0]));
  if (question == "is_recording") return yes_if(is_recording());
  if (question == "replay")
    return replay(words[0], choice(), [fits](const std::string& winner) { return fits(winner.c_str()); });
  if (question == "record") {
    record(choice(), words[4]);
  } else if (question == "steered" || question == "not_fixed") {
    tally(question == "steered" ? Outcome::steered : Outcome::not_fixed, words[0], words[1]).add();
  } else {
    return answer_about_setup(question, words);
  }
  return std::nullopt;
}

// The answer lasts until the thread's next question.
const char* ask(const char* question, const char* const* words, std::size_t count, Fits fits) noexcept {
  // Never destroyed: Python can still ask while the thread ends.
  thread_local std::optional<std::string>* kept = nullptr;
  try {
    if (!kept) kept = new std::optional<std::string>;
    *kept = answer(question, {words, count}, fits);
    return *kept ? kept->value().c_str() : nullptr;
  } catch (const std::exception& error) {
    best_effort([&] { tally(Outcome::not_fixed, "python", error.what()).add(); });
    return nullptr;
  }
}

template <class Function>
Function* python_function(const char* name) {
  return reinterpret_cast<Function*>(libc_dlsym()(RTLD_DEFAULT, name));
}

void start_python_modules() {
  const auto is_running = python_function<int()>("Py_IsInitialized");
  if (!is_running || is_running() == 0 || settings().mode == Mode::off) return;
  const std::string start = answer_about_setup("source", std::array{"start.py"}).value();
  // An expression, so that it leaves no name in __main__.
  const std::string line = formatted(
      "exec(compile(__import__('ctypes').string_at({}), 'detshim/start.py', 'exec'), {{'ADDRESS': {}}})",
      static_cast<const void*>(start.c_str()), reinterpret_cast<const void*>(&ask));
  const int state = python_function<int()>("PyGILState_Ensure")();
  const int status =
      python_function<int(const char*, void*)>("PyRun_SimpleStringFlags")(line.c_str(), nullptr);
  python_function<void(int)>("PyGILState_Release")(state);
  if (status != 0)
    tally(Outcome::not_fixed, "python", "detshim's modules did not start, so no tuner is steered").add();
}

}  // namespace

void on_python_extension(const char* name) noexcept {
  // Those of PyTorch, Triton, JAX and CuPy. Each is loaded before its package reads a variable that is
  // pinned.
  constexpr std::array<std::string_view, 4> kFirstExtensions{"_C", "libtriton", "cpu_feature_guard", "nvrtc"};
  static constinit std::atomic<bool> has_started{false};
  if (std::ranges::count(kFirstExtensions, name) > 0 && !has_started.exchange(true))
    best_effort(start_python_modules);
}

}  // namespace detshim
