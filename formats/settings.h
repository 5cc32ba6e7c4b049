// The DETSHIM_* environment variables.
#pragma once

#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace detshim {

class Database;

using Environment = std::map<std::string, std::string>;

enum class Mode : std::uint8_t { fix, strict, audit, off };
inline constexpr std::array<std::string_view, 4> kModeNames{"fix", "strict", "audit", "off"};
enum class LogLevel : std::uint8_t { quiet, summary, debug };

// How XLA's scatters are made deterministic.
enum class XlaScatters : std::uint8_t { flag, rewrite };
inline constexpr std::array<std::string_view, 2> kXlaNames{"flag", "rewrite"};

// Ids of the remedies that are code and not signatures.
inline constexpr std::string_view kConvolutionSteering = "cudnn.convolution";
inline constexpr std::string_view kMaxPoolSteering = "cudnn.max_pool";
inline constexpr std::string_view kCtcSteering = "cudnn.ctc";
inline constexpr std::string_view kSamplerSteering = "cudnn.sampler";
inline constexpr std::string_view kXlaSteering = "xla";
inline constexpr std::string_view kBiasTunerSteering = "tf.bias_grad.tuner";
inline constexpr std::string_view kRnnSteering = "tf.rnn_tuner";
inline constexpr std::string_view kBlasAtomicsSteering = "cublas.atomics";
inline constexpr std::string_view kBlasChoiceSteering = "cublas.matmul_choice";
inline constexpr std::string_view kBlasWorkspaceSteering = "cublas.workspace";
inline constexpr std::string_view kSparseSteering = "cusparse.product";
inline constexpr std::string_view kCollectiveSteering = "nccl.algorithm";
inline constexpr std::string_view kAttentionSteering = "torch.attention.choice";
inline constexpr std::string_view kCompileSteering = "torch.compile.choice";
inline constexpr std::string_view kRewriting = "rewrite";
inline constexpr std::array kBuiltInRemedies{
    kConvolutionSteering,   kMaxPoolSteering,   kCtcSteering,         kXlaSteering,
    kBiasTunerSteering,     kRnnSteering,       kBlasAtomicsSteering, kBlasChoiceSteering,
    kBlasWorkspaceSteering, kSparseSteering,    kCollectiveSteering,  kRewriting,
    kSamplerSteering,       kAttentionSteering, kCompileSteering};

// What `detshim check` or `detshim hunt` asks of the library, through a variable that is not for users.
struct Inspection {
  enum class Kind : std::uint8_t { none, check, hunt };

  Kind kind = Kind::none;
  std::uint64_t most_launches = UINT64_MAX;
  std::uint64_t first_launches = 0;  // of each kernel and shape, to replay
  std::string folder{};              // for the traces

  [[nodiscard]] std::string to_text() const;
  static Inspection from_text(std::string_view text);
};

inline constexpr std::size_t kDefaultScratch = std::size_t{384} << 20;

struct Settings {
  Mode mode = Mode::fix;
  LogLevel log = LogLevel::summary;
  std::size_t scratch_bytes = kDefaultScratch;
  XlaScatters xla = XlaScatters::flag;
  std::string cache_folder;  // empty: none
  bool verify = false;
  Inspection inspection;
  std::string report_path;  // with its % tokens
  std::vector<std::string> database_paths;
  std::vector<std::string> disabled;
  // A bad value is described here, and its variable is named in `refused`.
  std::vector<std::string> errors;
  std::set<std::string> refused;
  std::vector<std::string> unknown_names;  // each with the likely one

  [[nodiscard]] bool disables(std::string_view id) const;
  [[nodiscard]] bool leaves_alone(std::string_view id) const { return mode == Mode::audit || disables(id); }
  // An error for each of `disabled` that selects nothing.
  [[nodiscard]] std::vector<std::string> unknown_ids(const Database& database) const;
};

// `environment` is a null-ended list of NAME=value.
Environment variables_in(const char* const* environment);

// The command's `options` take the place of the variables of their names.
[[gnu::cold]] Settings read_settings(const char* const* environment, Environment options = {});

// Fills in a report path's tokens. Throws std::invalid_argument for one that is unknown.
std::string expand_report_path(std::string_view pattern);

// This process's rank in a multi-process job, or nothing.
std::string rank_in_job();
// How many ranks the launcher that gave that rank started, or nothing.
std::string ranks_in_job();

// Leaves out empty parts.
std::vector<std::string> split(std::string_view text, std::string_view separators);

// This process's settings, read at first use, so a script can still set them before it loads its framework.
inline const Settings& settings() {
  // Never destroyed: other threads may still be in a hook while the process exits.
  static const auto* current = new Settings(read_settings(environ));
  return *current;
}

}  // namespace detshim
