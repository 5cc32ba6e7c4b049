// What a rewritten kernel and its flush kernel are told about the accumulator table in which its updates
// wait.
//
// The table is set-associative, and holds pages. A page stands for 128 neighbouring elements of one launch,
// and has a 64-bit cell for each. All cells are zero between launches.
#pragma once

#include <cstdint>

#include "base/arithmetic.h"

namespace detshim::rewriter {

using Word = unsigned long long;

inline constexpr int kPageLog2 = 7;
inline constexpr int kPageCells = 1 << kPageLog2;
inline constexpr int kWays = kWarp;
inline constexpr int kFlushThreads = 256;
inline constexpr int kSetsInBlock = kFlushThreads / kWays;

// Sums, in the order of DType; assignments of 1, 2 and 4 bytes; and what the flush kernel only clears, which
// is the lists of grouping.cuh and the adders of meetings.cuh.
enum class PageKind : std::uint8_t { f16, bf16, f32, f64, b8, b16, b32, notes };

DETSHIM_HD constexpr int bytes_log2(PageKind kind) { return 0x2103211 >> 4 * static_cast<int>(kind) & 15; }

// A tag is a launch's launch id, a mark for a busy page, a kind, and a page's number. Addresses have at most
// 47 bits.
inline constexpr int kKindShift = 47 - kPageLog2;
inline constexpr Word kBusy = Word{8} << kKindShift;
inline constexpr int kLaunchIdShift = kKindShift + 4;

// Why a launch was not deterministic after all. After the last, its result is wrong.
enum class Failure : std::uint8_t {
  table_full,
  huge_addend,
  too_many_assignments,
  overlap,
  race,
  missed_sum
};
inline constexpr int kFailures = 6;

// A sum that overflows on the way depends on the order.
inline constexpr double kGreatestAddend = 0x1p980;

struct Job {
  static constexpr unsigned kShuffle = 0x9e3779b1;
  static constexpr unsigned kShuffleShift = 10;
  static constexpr unsigned kWayStep = kWays / 2 + 1;
  // In `kernel`. An update that finds no slot is then dropped, because rewrite/ptx/slicing.cuh comes next.
  static constexpr unsigned kCanBeRedone = 1U << 31;

  Word* tags;          // [set][way]; 0 for a free slot
  Word* cells;         // by slot, which is [way][set]
  unsigned* failures;  // for each Failure, a kernel's number or 0. The Redoings and their marks follow
  Word launch_id;      // in its place in a tag; launches that can run at the same time have different ones
  unsigned sets_log2;
  unsigned kernel;
  unsigned set_mask;  // these two follow from `sets_log2`, and save instructions
  unsigned slot_mask;

  void set_size(unsigned log2) {
    sets_log2 = log2;
    set_mask = (1U << log2) - 1;
    slot_mask = (kWays << log2) - 1;
  }

  [[nodiscard]] DETSHIM_HD Word tag_of(Word address, PageKind kind) const {
    return launch_id | Word{static_cast<unsigned>(kind)} << kKindShift |
           address >> (kPageLog2 + bytes_log2(kind));
  }

  // An array that fits in the table gets a first slot of its own for each page. Each lap is shuffled
  // differently, so that pages with a regular stride do not pile up in one set.
  [[nodiscard]] DETSHIM_HD unsigned first_slot(Word tag) const {
    const auto page = static_cast<unsigned>(tag);
    return (page ^ ((page >> sets_log2) * kShuffle >> kShuffleShift & set_mask)) & slot_mask;
  }

  // Atomics on one line wait for each other, so the tags of neighbouring pages lie apart.
  [[nodiscard]] DETSHIM_HD unsigned tag_index(unsigned slot) const {
    return (slot * kWays + (slot >> sets_log2)) & slot_mask;
  }

  // Goes round the set, but not to the next way, which belongs to the same array's next lap.
  [[nodiscard]] DETSHIM_HD unsigned next_slot(unsigned slot, unsigned steps = 1) const {
    return (slot + (steps * kWayStep << sets_log2)) & slot_mask;
  }
};

// Adds to one line of memory wait for each other, so a page at which they queue gets several slots. Other
// pages' adds get held up too, so few waits count: a hash of the cell's value, which is as good as random,
// picks about one in 500 adds by a whole warp. This changes the speed alone.
struct Busy {
  static constexpr unsigned kLongWaitCycles = 12 << 10;
  static constexpr unsigned kSampleShift = 18;
  static constexpr unsigned kSample = 0x2d69;
  static constexpr unsigned kCopies = 8;
};

// Where threads add 2^`vector_log2` neighbouring values each, these lie apart, so that a warp's cells do not.
DETSHIM_HD unsigned cell_of(unsigned element, unsigned vector_log2) {
  element %= kPageCells;
  return (element << (kPageLog2 - vector_log2) | element >> vector_log2) % kPageCells;
}

// How far a launch that is being redone in slices has come. All zero while it is free.
struct Redoing {
  static constexpr unsigned kAtOnce = 256;  // twice the kernels that a GPU can run
  static constexpr unsigned kMarkBits = 2;  // for each launch id
  static constexpr unsigned kFinished = ~0U;

  DETSHIM_HD static unsigned name_of(const Job& job) {
    return static_cast<unsigned>(job.launch_id >> kLaunchIdShift) + 1;
  }

  unsigned owner;
  unsigned drawn;  // these two count shares of steps
  unsigned done;
  unsigned step;
  unsigned bits;  // these two are the slice
  unsigned depth;
  unsigned retries;
};

// For a launch whose threads run in groups: see grouping.cuh. The kernel that redoes a launch is given the
// original's blocks as members, and nothing else.
struct Grouping {
  static constexpr int kMemberBits = 24;
  static constexpr int kWordsInGroup = kWarp;  // a count, and then its members
  static constexpr int kGroupsInPage = kPageCells * sizeof(Word) / sizeof(unsigned) / kWordsInGroup;
  static constexpr unsigned kDesks = kWarp;

  unsigned* progress;  // counts the blocks that have listed their members; zero between launches
  unsigned members;    // each is a run of the original's threads
  std::uint16_t member_threads;
  std::uint16_t groups_log2;
  unsigned listing_blocks;
  unsigned first_page;  // of the lists
};

// A window's range, in granules. Their numbers wrap around, so that a test takes two instructions.
inline constexpr int kGranuleLog2 = 8;
struct Range {
  unsigned first = 0;
  unsigned count = 0;

  [[nodiscard]] bool contains(Word address) const {
    return static_cast<unsigned>(address >> kGranuleLog2) - first < count;
  }
};

// How a rewritten kernel's last parameter starts. The size and the limbs' offset of each shared array follow,
// then the address of each variable, and then the Range of each window, a word each.
struct Extra {
  Job job;
  Grouping grouping;
  Word original;  // these three are for a program that reads a graph node back
  unsigned original_blocks;
  unsigned original_shared_bytes;
};

struct FlushParams {
  Job job;
  unsigned vector_log2;
  unsigned* host_failures;
  unsigned* progress;  // the grouping's, or null
};

// A shared array that the kernel adds to, and the limbs of its exact sums, as generic addresses.
struct SharedArray {
  Word begin;
  Word bytes;
  int* limbs;  // [limb][element]
};

// Enough 32-bit limbs for every finite value of a type, and for 2^31 of the largest.
DETSHIM_HD constexpr int limbs_of(PageKind kind) {
  return kind == PageKind::f16 ? 3 : kind == PageKind::f64 ? 67 : 10;
}

}  // namespace detshim::rewriter
