#include "rewrite/accumulate/launch_ids.h"

#include <array>
#include <atomic>

#include "base/declined.h"
#include "runtime/driver.h"

namespace detshim::rewriter {
namespace {

// Streams have the even launch ids, and nodes the odd ones.
constexpr Word kOfEach = kLaunchIds / 2;

}  // namespace

// Launch ids come round. What one thread puts on one stream runs in order and so keeps its launch id, or a
// busy stream would soon come to that of a long kernel on another.
Word launch_id_for(CUstream stream) {
  struct Drawn {
    unsigned long long stream;
    Word number;
  };
  static constinit std::atomic<Word> drawn{kOfEach};
  static constinit thread_local std::array<Drawn, 8> recent{};
  unsigned long long id = 0;
  check(driver().StreamGetId(stream, &id), "identify a stream");
  Drawn& own = recent[id % recent.size()];
  if (own.stream != id || drawn.load(std::memory_order_relaxed) - own.number >= kOfEach / 2)
    own = {id, drawn.fetch_add(1, std::memory_order_relaxed)};
  return 2 * own.number << kLaunchIdShift;
}

HeldLaunchId hold_launch_id() {
  static constinit std::atomic<Word> drawn{0};
  static constinit std::array<std::atomic<Word>, kOfEach / 64> held{};
  for (Word tried = 0; tried < kOfEach; ++tried) {
    const Word number = drawn++ % kOfEach;
    const Word bit = Word{1} << number % 64;
    if ((held[number / 64].fetch_or(bit) & bit) != 0) continue;
    return {new Word((2 * number + 1) << kLaunchIdShift), [number, bit](const Word* launch_id) {
              held[number / 64].fetch_and(~bit);
              delete launch_id;
            }};
  }
  throw Declined("half a million nodes of rewritten kernels are in use");
}

}  // namespace detshim::rewriter
