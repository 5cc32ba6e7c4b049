#include "interpose/inspect/call_site.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/libc_dlsym.h"
#include "base/names.h"
#include "formats/settings.h"
#include "interpose/loader/modules.h"

namespace detshim::inspect {
namespace {

// Empty unless both are there.
std::string between(const std::string& text, std::string_view start, std::string_view end) {
  const std::size_t first = text.find(start);
  const std::size_t last = first == std::string::npos ? first : text.find(end, first + start.size());
  return last == std::string::npos ? "" : text.substr(first + start.size(), last - first - start.size());
}

// What faulthandler prints. Python's frames are safe to read only with its lock, which a thread that waits
// for this one may hold. So a child process reads its own copy of them, where nothing moves and a crash does
// no harm.
std::string python_stacks() {
  const auto find = [](const char* name) { return libc_dlsym()(RTLD_DEFAULT, name); };
  const auto own_thread = reinterpret_cast<void* (*)()>(find("PyGILState_GetThisThreadState"));
  const auto dump_thread = reinterpret_cast<void (*)(int, void*)>(find("_Py_DumpTraceback"));
  const auto dump_all = reinterpret_cast<void (*)(int, void*, void*)>(find("_Py_DumpTracebackThreads"));
  std::array<int, 2> ends{};
  if (!own_thread || !dump_all || pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  // Not fork(), which would run the program's handlers.
  const auto child = static_cast<pid_t>(syscall(SYS_fork));
  if (child == 0) {
    for (const int number : {SIGSEGV, SIGBUS, SIGALRM}) signal(number, SIG_DFL);
    alarm(2);
    if (dump_thread && own_thread()) dump_thread(ends[1], own_thread());
    dump_all(ends[1], nullptr, nullptr);
    _exit(0);
  }
  close(ends[1]);
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t length = 0; (length = read(ends[0], block.data(), block.size())) > 0;)
    text.append(block.data(), length);
  close(ends[0]);
  if (child > 0) waitpid(child, nullptr, 0);
  return text;
}

bool is_in_a_library(const std::string& file) {
  // A framework can also be on PYTHONPATH, or built in place.
  constexpr std::array kMarks{"<frozen",    "/lib/python", "-packages/", "/tensorflow/python/", "/keras/src/",
                              "/jax/_src/", "/torch/_",    "/torch/nn/", "/torch/autograd/"};
  return std::ranges::any_of(kMarks, [&](const char* mark) { return file.find(mark) != std::string::npos; });
}

}  // namespace

std::string framework_op() {
  std::string op;
  for (const void* frame : stack_frames(128)) {
    Dl_info info{};
    if (dladdr(frame, &info) == 0 || !info.dli_sname) continue;
    const std::string name = family_of(info.dli_sname);
    // The outermost is the one that the program asked for.
    if (const std::string aten = between(name, "at::_ops::", "::"); !aten.empty()) op = "aten::" + aten;
    if (const std::string node = between(name, "autograd::generated::", "::apply"); !node.empty()) op = node;
  }
  return op;
}

std::string python_line() {
  // This thread's stack comes first, and the main thread's last.
  std::string of_last_thread;
  bool is_own = false;
  for (const std::string& line : split(python_stacks(), "\n")) {
    if (!line.starts_with(' ')) {
      is_own = line.starts_with("Stack");
      of_last_thread.clear();
    }
    const std::string file = between(line, "File \"", "\", line ");
    if (file.empty() || is_in_a_library(file) || !of_last_thread.empty()) continue;
    of_last_thread = file + ":" + between(line, ", line ", " ");
    if (is_own) break;
  }
  return of_last_thread;
}

}  // namespace detshim::inspect
