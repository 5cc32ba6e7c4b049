// What the Python package asks: see python/detshim/_library.py.
#include <cstring>

#include "formats/settings.h"
#include "interpose/launch/failures.h"
#include "interpose/launch/waiting.h"
#include "interpose/report/log.h"
#include "interpose/report/summary.h"
#include "runtime/driver.h"

namespace detshim {
namespace {

// A rewritten kernel that is still running may yet fail.
void finish_this_threads_work() {
  CUcontext context = nullptr;
  if (summary_so_far().passes && driver().CtxGetCurrent(&context) == CUDA_SUCCESS && context) wait_for_gpu();
}

std::string answer_to_package(std::string_view question) {
  if (question == "mode") return std::string(kModeNames.at(static_cast<std::size_t>(settings().mode)));
  if (question == "summary") finish_this_threads_work();
  report_failures();
  return question == "summary" ? summary_so_far().json() : take_warnings();
}

}  // namespace

// The caller frees the answer. After a '!' it tells a failure.
extern "C" [[gnu::visibility("default")]] char* detshim_ask(const char* question) noexcept {
  char* answer = nullptr;
  best_effort([&] {
    try {
      answer = strdup(answer_to_package(question).c_str());
    } catch (const std::exception& error) {
      answer = strdup((std::string("!") + error.what()).c_str());
    }
  });
  return answer;
}

}  // namespace detshim
