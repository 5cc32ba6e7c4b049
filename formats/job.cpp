#include "formats/job.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

namespace detshim {
namespace {

struct Launcher {
  const char* rank;
  const char* ranks;
};

// The innermost first: Slurm can start a torchrun on each node.
constexpr std::array<Launcher, 4> kLaunchers{{{"RANK", "WORLD_SIZE"},
                                              {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                              {"PMI_RANK", "PMI_SIZE"},
                                              {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};

std::string told_by_launcher(const char* Launcher::* variable) {
  const auto found =
      std::ranges::find_if(kLaunchers, [](const Launcher& one) { return std::getenv(one.rank) != nullptr; });
  const char* value = found == kLaunchers.end() ? nullptr : std::getenv(*found.*variable);
  return value ? value : "";
}

}  // namespace

std::string rank_in_job() { return told_by_launcher(&Launcher::rank); }
std::string ranks_in_job() { return told_by_launcher(&Launcher::ranks); }

std::string expand_report_path(std::string_view pattern) {
  std::string path;
  for (std::size_t at = pattern.find('%'); at != std::string_view::npos; at = pattern.find('%')) {
    path += pattern.substr(0, at);
    pattern.remove_prefix(at + 1);
    const std::size_t length = pattern.starts_with("q{") ? pattern.find('}') + 1 : 1;
    const std::string_view token = pattern.substr(0, length);
    if (token == "h") {
      utsname system{};
      uname(&system);
      path += system.nodename;
    } else if (token == "p" || token == "%") {
      path += token == "p" ? std::to_string(getpid()) : "%";
    } else if (token == "r") {
      path += rank_in_job().empty() ? "0" : rank_in_job();
    } else if (token.starts_with("q{")) {
      const char* value = std::getenv(std::string(token.substr(2, length - 3)).c_str());
      path += value ? value : "";
    } else {
      throw std::invalid_argument("cannot be used: its tokens are %h, %p, %r, %q{VAR} and %%");
    }
    pattern.remove_prefix(length);
  }
  return path.append(pattern);
}

}  // namespace detshim
