// detshim doctor
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/architectures.h"
#include "base/formatted.h"
#include "cli/commands.h"
#include "cli/preload.h"
#include "cli/program_driver.h"
#include "cli/temporary_folder.h"
#include "formats/lock_file.h"
#include "formats/settings.h"
#include "rewrite/sass/clearance.h"
#include "rewrite/sass/generation.h"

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
  const int version = driver.version();
  if (version < kOldestDriver) throw std::runtime_error(driver_too_old(version, kOldestDriver));
  return "for CUDA " + cuda_release(version);
}

std::string examine_gpu(const ProgramDriver& driver, int index) {
  CUdevice device = 0;
  driver.call("cuDeviceGet", &device, index);
  const std::string name = driver.name_of(device);
  const int gpu = driver.architecture_of(device);
  if (!has_code_for(gpu)) throw std::runtime_error(formatted("{}: {}", name, no_code_for(gpu)));
  return formatted("{}, sm_{}", name, gpu);
}

// In a process of its own, which gets the library as a job does. It tests the installation, not the settings.
// Returns its status as waitpid gives it. With no `seconds`, it may take any time.
int run_in_child(const std::string& option, const Environment& variables, unsigned seconds = 0) {
  const std::string preloads = preloads_with(find_library());
  std::fflush(stdout);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start it");
  if (child == 0) {
    for (const Setting& setting : all_settings()) unsetenv(setting.variable);
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    setenv("DETSHIM_LOG", "quiet", 1);
    setenv("LD_PRELOAD", preloads.c_str(), 1);
    alarm(seconds);
    _exit(execute({"/proc/self/exe", "doctor", option}));
  }
  int status = 0;
  if (waitpid(child, &status, 0) < 0) throw std::system_error(errno, std::generic_category(), "lost it");
  return status;
}

void run_self_test_in(const char* mode) {
  const int status = run_in_child("--self-test", {{"DETSHIM_MODE", mode}, {"DETSHIM_CACHE", "off"}});
  if (WIFSIGNALED(status)) throw std::runtime_error(strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) throw std::runtime_error("see the error above");
}

std::string_view run_self_test() {
  run_self_test_in("off");
  run_self_test_in("strict");
  return "a redirected and a rewritten sum repeat on GPU 0, and agree with float64";
}

// Returns the outcome. The child alone gets a cache that clears the GPUs in advance.
std::string try_patches(int gpu, const std::vector<sass::Clearance>& clearances) {
  constexpr unsigned kSeconds = 300;
  const TemporaryFolder folder(std::filesystem::temp_directory_path() / "detshim");
  for (const sass::Clearance& clearance : clearances)
    clearance.record(CodeCache(folder.path()), sass::Clearance::kPassed);
  const int status = run_in_child(formatted("--patch-test={}", gpu),
                                  {{"DETSHIM_MODE", "strict"}, {"DETSHIM_CACHE", folder.path()}}, kSeconds);
  if (WIFSIGNALED(status))
    return WTERMSIG(status) == SIGALRM ? "a patched kernel did not end" : strsignal(WTERMSIG(status));
  switch (WEXITSTATUS(status)) {
    case 0: return std::string(sass::Clearance::kPassed);
    case kWrongSum: return "a sum was wrong";
    case kJobToldNothing: throw std::runtime_error("its self-test could not start: see the error above");
    default: return "a patched kernel was refused, or faulted";
  }
}

std::string_view examine_patcher(int gpu, const std::vector<sass::Clearance>& clearances,
                                 const CodeCache& cache) {
  const std::string outcome = try_patches(gpu, clearances);
  const sass::Clearance& clearance = clearances[gpu];
  clearance.record(cache, outcome);
  if (outcome != sass::Clearance::kPassed) throw std::runtime_error("its self-test failed: " + outcome);
  if (!clearance.obstacle(cache).empty())
    throw std::runtime_error(
        "its self-test passed, but jobs cannot know: DETSHIM_CACHE is off, or cannot be written");
  return "its self-test passed: patched sums of each type are exact";
}

// Once for each model.
bool passes_patcher_checks(const ProgramDriver& driver, int count, const Settings& settings) {
  const CodeCache cache(settings.cache_folder);
  std::vector<sass::Clearance> clearances;
  clearances.reserve(count);
  for (CUdevice gpu = 0; gpu < count; ++gpu)
    clearances.emplace_back(driver.name_of(gpu), driver.architecture_of(gpu), driver.identity());
  bool is_well = true;
  for (CUdevice gpu = 0; gpu < count; ++gpu) {
    if (std::ranges::find(clearances, clearances[gpu]) - clearances.begin() < gpu) continue;
    const std::string subject = formatted("patcher on GPU {}", gpu);
    const int architecture = driver.architecture_of(gpu);
    if (std::ranges::none_of(sass::kGenerations,
                             [&](const auto& one) { return one.runs_on(architecture); })) {
      tell("skipped", subject, formatted("machine code for sm_{} cannot be patched", architecture));
    } else if (settings.disables(kPatching)) {
      tell("skipped", subject, "DETSHIM_DISABLE turns it off");
    } else {
      is_well &= passes(subject, [&] { return examine_patcher(gpu, clearances, cache); });
    }
  }
  return is_well;
}

bool passes_gpu_checks(bool has_library, const Settings& settings) {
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
  return is_well && has_library && passes("self-test", run_self_test) &&
         passes_patcher_checks(driver, count, settings);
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
  is_well &= passes_gpu_checks(has_library, settings);
  return is_well && has_library ? 0 : kFoundSomething;
}

}  // namespace detshim::cli
