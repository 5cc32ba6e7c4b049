// detshim doctor
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/architectures.h"
#include "base/formatted.h"
#include "cli/commands.h"
#include "cli/preload.h"
#include "cli/program_driver.h"
#include "formats/lock_file.h"
#include "formats/settings.h"

namespace detshim::cli {
namespace {

void tell(std::string_view verdict, std::string_view subject, std::string_view text) {
  say(formatted("{:<8}{}: {}", verdict, subject, text));
}

// `examine` returns what it found, or throws the fault.
template <class Examine>
bool passes(std::string_view subject, const Examine& examine) {
  try {
    tell("ok", subject, examine());
    return true;
  } catch (const std::runtime_error& error) {
    tell("FAILED", subject, error.what());
    return false;
  }
}

bool passes(std::string_view subject, const std::vector<std::string>& faults, std::string_view found) {
  for (const std::string& fault : faults) tell("FAILED", subject, fault);
  if (faults.empty()) tell("ok", subject, found);
  return faults.empty();
}

// The loader only warns of a preload that it cannot use, and the job then runs without it.
std::string examine_library() {
  std::string library = find_library();
  if (!dlopen(library.c_str(), RTLD_NOW)) throw std::runtime_error(dlerror());
  return library;
}

std::string examine_driver(const ProgramDriver& driver) {
  int version = 0;
  driver.call("cuDriverGetVersion", &version);
  if (version < kOldestDriver) throw std::runtime_error(driver_too_old(version, kOldestDriver));
  return "for CUDA " + cuda_release(version);
}

std::string examine_gpu(const ProgramDriver& driver, int index) {
  CUdevice device = 0;
  std::array<char, 256> name{};
  driver.call("cuDeviceGet", &device, index);
  driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
  const int gpu = driver.architecture_of(device);
  if (!has_code_for(gpu)) throw std::runtime_error(formatted("{}: {}", name.data(), no_code_for(gpu)));
  return formatted("{}, sm_{}", name.data(), gpu);
}

// In a process of its own, which gets the library as a job does. It tests the installation, not the settings.
void run_self_test_in(const char* mode) {
  const std::string preloads = preloads_with(find_library());
  std::fflush(stdout);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start it");
  if (child == 0) {
    for (const Setting& setting : all_settings()) unsetenv(setting.variable);
    setenv("DETSHIM_MODE", mode, 1);
    setenv("DETSHIM_LOG", "quiet", 1);
    setenv("DETSHIM_CACHE", "off", 1);
    setenv("LD_PRELOAD", preloads.c_str(), 1);
    _exit(execute({"/proc/self/exe", "doctor", "--self-test"}));
  }
  int status = 0;
  if (waitpid(child, &status, 0) < 0) throw std::system_error(errno, std::generic_category(), "lost it");
  if (WIFSIGNALED(status)) throw std::runtime_error(strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) throw std::runtime_error("see the error above");
}

std::string_view run_self_test() {
  run_self_test_in("off");
  run_self_test_in("strict");
  return "a redirected and a rewritten sum repeat on GPU 0, and agree with float64";
}

bool passes_gpu_checks(bool has_library) {
  if (!dlopen(kDriverFile, RTLD_LAZY)) {
    tell("skipped", "driver and self-test", dlerror());
    return true;
  }
  const ProgramDriver driver;
  if (!passes("driver", [&] { return examine_driver(driver); })) return false;
  if (driver.try_call("cuInit", 0) == CUDA_ERROR_NO_DEVICE) {
    tell("skipped", "self-test", "no GPU is visible");
    return true;
  }
  int count = 0;
  bool is_well = passes("GPUs", [&] {
    driver.call("cuInit", 0);
    driver.call("cuDeviceGetCount", &count);
    return std::to_string(count);
  });
  for (int index = 0; index < count; ++index)
    is_well &= passes(formatted("GPU {}", index), [&] { return examine_gpu(driver, index); });
  return is_well && has_library && passes("self-test", run_self_test);
}

}  // namespace

int doctor() {
  const Settings settings = read_settings(environ);
  const Database database(all_replacements(), settings.database_paths);
  std::vector<std::string> mistakes = settings.errors;
  mistakes.insert(mistakes.end(), settings.unknown_names.begin(), settings.unknown_names.end());
  std::ranges::copy(settings.unknown_ids(database), std::back_inserter(mistakes));
  const bool has_library = passes("library", examine_library);
  bool is_well = passes("settings", mistakes,
                        formatted("mode {}, {} MiB of GPU memory in each context",
                                  kModeNames.at(static_cast<std::size_t>(settings.mode)),
                                  settings.mode < Mode::audit ? settings.scratch_bytes >> 20 : 0));
  if (!settings.lock_path.empty())
    is_well &= passes("lock file", [&] { return "hash " + LockFile::read(settings.lock_path).hash(); });
  is_well &= passes("database", database.errors(),
                    formatted("{} signatures, hash {:016x}", database.signatures().size(), database.hash()));
  is_well &= passes_gpu_checks(has_library);
  return is_well && has_library ? 0 : kFoundSomething;
}

}  // namespace detshim::cli
