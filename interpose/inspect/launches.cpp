#include "interpose/inspect/launches.h"

#include <fmt/ranges.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>

#include "base/formatted.h"
#include "base/lasting.h"
#include "interpose/inspect/replay.h"
#include "interpose/inspect/trace_file.h"

namespace detshim::inspect {
namespace {

struct Sighting {
  std::uint64_t id;
  bool is_random;
  std::uint64_t launches = 0;
};

bool makes_random_numbers(std::string symbol) {
  std::ranges::transform(symbol, symbol.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::ranges::any_of(std::array{"philox", "random", "dropout", "curand"},
                             [&](const char* word) { return symbol.find(word) != std::string::npos; });
}

// GPU memory has its place in the process's address space too.
bool is_mapped(std::uint64_t address) {
  constexpr std::uint64_t kPage = 4096;
  return msync(std::bit_cast<void*>(address / kPage * kPage), kPage, MS_ASYNC) == 0 || errno != ENOMEM;
}

std::uint64_t sum_of_words(std::string_view bytes) {
  // Not linear, or 1 and 3 would sum as 2 and 2 do.
  const auto hash_of = [](const char* start, std::size_t length) {
    std::uint32_t word = 0;
    std::memcpy(&word, start, length);
    const std::uint64_t spread = (word + std::uint64_t{1}) * 0x9e3779b97f4a7c15;
    return spread * (spread >> 32);
  };
  const std::size_t whole = bytes.size() / 4 * 4;
  std::uint64_t sum = whole < bytes.size() ? hash_of(&bytes[whole], bytes.size() - whole) : 0;
  for (std::size_t at = 0; at < whole; at += 4) sum += hash_of(&bytes[at], 4);
  return sum;
}

// Words that point at mapped memory count as 0, since addresses move from run to run.
std::uint64_t hash_without_addresses(const void* data, std::size_t bytes, std::uint64_t* word_sum = nullptr) {
  constexpr std::uint64_t kLowest = std::uint64_t{1} << 32;
  constexpr std::uint64_t kHighest = std::uint64_t{1} << 47;
  // Pairs of small integers look like addresses too, and asking is slow.
  int misses_left = 16;
  std::array<std::uint64_t, 512> words;
  std::uint64_t hash = 0;
  for (std::size_t at = 0; at < bytes; at += sizeof(words)) {
    const std::size_t length = std::min(bytes - at, sizeof(words));
    std::memcpy(words.data(), static_cast<const char*>(data) + at, length);
    for (std::uint64_t& word : std::span(words).first(misses_left > 0 ? length / sizeof(words[0]) : 0)) {
      if (word - kLowest >= kHighest - kLowest || misses_left == 0) continue;
      if (is_mapped(word)) {
        word = 0;
      } else {
        --misses_left;
      }
    }
    const std::string_view masked(reinterpret_cast<const char*>(words.data()), length);
    hash = hash * 0x100000001b3 + std::hash<std::string_view>()(masked);
    if (word_sum) *word_sum += sum_of_words(masked);
  }
  return hash;
}

// A generator's state is a small struct, of which only the seed is sure to be set: it is last in TensorFlow's
// and first in PyTorch's. Other kernels take a 64-bit number.
std::uint64_t hash_of_seeds(const Launch& launch, const Kernel& kernel) {
  std::vector<std::uint64_t> words;
  const auto addresses = launch.addresses(kernel.offsets, kernel.sizes);
  const bool is_tensorflows = kernel.symbol.find("12PhiloxRandom") != std::string::npos;
  const bool has_state = is_tensorflows || kernel.symbol.find("PhiloxCudaState") != std::string::npos;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    const std::size_t size = kernel.sizes[i];
    if (has_state ? size != 24 && size != 32 : size != 8) continue;
    std::memcpy(&words.emplace_back(),
                static_cast<const char*>(addresses[i]) + (is_tensorflows ? size - 8 : 0), 8);
    if (has_state) break;
  }
  return hash_without_addresses(words.data(), words.size() * sizeof(std::uint64_t));
}

// Returns the launch's number, and the kernel and shape's count with it.
std::pair<std::uint64_t, Sighting> count(const Launch& launch, const Kernel& kernel) {
  struct Seen {
    std::mutex mutex;
    std::uint64_t launches = 0;
    std::map<std::tuple<const Kernel*, std::array<unsigned, 3>, std::array<unsigned, 3>>, Sighting> shapes;
  };
  auto& seen = immortal<Seen>();
  const LaunchShape shape = launch.shape();
  const std::scoped_lock lock(seen.mutex);
  if (seen.launches++ == settings().inspection.most_launches) {
    write({TraceLine::Kind::limit});
    _exit(EXIT_SUCCESS);
  }
  const auto [found, is_new] = seen.shapes.try_emplace({&kernel, shape.grid, shape.block});
  Sighting& sighting = found->second;
  if (is_new) {
    sighting = {seen.shapes.size(), makes_random_numbers(kernel.symbol)};
    write({TraceLine::Kind::kernel, sighting.id, 0,
           formatted("{} grid {}, block {}", kernel.symbol, fmt::join(shape.grid, "x"),
                     fmt::join(shape.block, "x"))});
  }
  ++sighting.launches;
  return {seen.launches, sighting};
}

}  // namespace

CUresult on_launch(const Launch& launch, const Kernel& kernel, const std::function<CUresult()>& run) {
  const auto [number, sighting] = count(launch, kernel);
  const bool has_seeds = is_checking() && sighting.is_random && (launch.parameters || launch.extra);
  write({TraceLine::Kind::launch, sighting.id, has_seeds ? hash_of_seeds(launch, kernel) : 0});
  if (is_hunting() && sighting.launches <= settings().inspection.first_launches)
    return replay(launch, kernel, number, run);
  return run();
}

void on_copy(TraceLine::Kind kind, const void* data, std::size_t bytes) {
  TraceLine line{kind, bytes};
  line.hash = hash_without_addresses(data, bytes,
                                     kind == TraceLine::Kind::upload ? &line.word_sum.emplace() : nullptr);
  write(std::move(line));
}

void on_node(const Kernel& kernel) {
  if (is_hunting()) note_skip(kernel.symbol, "it was put into a graph");
}

}  // namespace detshim::inspect
