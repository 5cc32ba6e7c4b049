#include "rewrite/accumulate/table.h"

#include <array>
#include <bit>
#include <map>

#include "base/declined.h"
#include "base/lasting.h"
#include "rewrite/accumulate/launch_ids.h"
#include "runtime/own_stream.h"

namespace detshim::rewriter {
namespace {

constexpr unsigned kLeastSetsLog2 = ceil_log2(kSetsInBlock);
constexpr unsigned kMostSetsLog2 = 22;

std::size_t slots_in(unsigned sets_log2) { return std::size_t{kWays} << sets_log2; }
bool can_group(unsigned sets_log2) { return sets_log2 >= 11; }
bool can_redo(unsigned sets_log2) { return sets_log2 >= 6; }

// From the start of Job::failures.
std::size_t words_before_progress(unsigned sets_log2) {
  constexpr std::size_t kBytesForRedoing =
      Redoing::kAtOnce * sizeof(Redoing) + kLaunchIds * Redoing::kMarkBits / 8;
  return kFailures + (can_redo(sets_log2) ? kBytesForRedoing / sizeof(unsigned) : 0);
}

std::size_t bytes_for(unsigned sets_log2) {
  return slots_in(sets_log2) * (kPageCells + 1) * sizeof(Word) +
         (words_before_progress(sets_log2) + (can_group(sets_log2) ? kLaunchIds : 0)) * sizeof(unsigned);
}

unsigned* new_failure_note() {
  auto* note = new FailureNote;
  note->next = failure_notes.load();
  while (!failure_notes.compare_exchange_weak(note->next, note)) {
  }
  CUdeviceptr mapped = 0;
  check(driver().MemHostRegister(note, sizeof(*note), CU_MEMHOSTREGISTER_DEVICEMAP),
        "share a page with the GPU");
  check(driver().MemHostGetDevicePointer(&mapped, note, 0), "share a page with the GPU");
  return std::bit_cast<unsigned*>(mapped);
}

// On a stream of its own: the program's may be capturing, and its other streams will use the table too.
void clear(std::byte* memory, std::size_t bytes) {
  const auto stream = own_stream();
  check(driver().MemsetD8Async(std::bit_cast<CUdeviceptr>(memory), 0, bytes, stream.get()),
        "clear GPU memory");
  check(driver().StreamSynchronize(stream.get()), "clear GPU memory");
}

}  // namespace

const Table& Table::of(DeviceContext& context) {
  auto& all = immortal<std::pair<std::mutex, std::map<unsigned long long, Table>>>();
  const std::scoped_lock lock(all.first);
  return all.second.try_emplace(context.id(), context.scratch()).first->second;
}

Table::Table(ScratchArena& arena) {
  for (unsigned log2 = kMostSetsLog2; log2 >= kLeastSetsLog2; --log2) {
    std::byte* memory =
        bytes_for(log2) <= arena.capacity() / 4 * 3 ? arena.set_aside(bytes_for(log2)) : nullptr;
    if (!memory) continue;
    clear(memory, bytes_for(log2));
    Job& job = blank_.job;
    job.cells = reinterpret_cast<Word*>(memory);
    job.tags = job.cells + slots_in(log2) * kPageCells;
    job.failures = reinterpret_cast<unsigned*>(job.tags + slots_in(log2));
    job.set_size(log2);
    if (can_group(log2)) progress_ = job.failures + words_before_progress(log2);
    blank_.host_failures = new_failure_note();
    return;
  }
  throw Declined("there is no scratch for its sums; raise DETSHIM_SCRATCH");
}

FlushParams Table::new_job(unsigned kernel, unsigned vector_log2, Word launch_id) const {
  FlushParams params = blank_;
  params.job.launch_id = launch_id;
  params.job.kernel = kernel;
  params.vector_log2 = vector_log2;
  return params;
}

void Table::renumber(Job& job, unsigned*& progress, Word launch_id) {
  if (progress) progress = progress - (job.launch_id >> kLaunchIdShift) + (launch_id >> kLaunchIdShift);
  job.launch_id = launch_id;
}

bool Table::may_overflow(std::size_t pages) const {
  // A busy page takes nine slots, and one with addends of all sizes several more.
  constexpr std::size_t kSlotsForPage = 16;
  return pages > slots_in(blank_.job.sets_log2) / kSlotsForPage;
}

bool Table::allows_redoing() const { return can_redo(blank_.job.sets_log2); }

std::size_t Table::scratch_for(std::size_t pages) const {
  // Leaves each page a second slot for its rounding errors, and the sets room to fill unevenly.
  constexpr std::size_t kSlotsForPage = 4;
  unsigned log2 = blank_.job.sets_log2 + 1;
  while (log2 < kMostSetsLog2 && slots_in(log2) < pages * kSlotsForPage) ++log2;
  return slots_in(log2) * kPageCells * sizeof(Word) / 2 * 3;
}

std::optional<Grouping> Table::grouping_for(const Job& job, unsigned blocks, unsigned threads,
                                            unsigned member_threads) const {
  constexpr std::int64_t kLeastMembers = 1 << 14;
  constexpr int kMembersInGroupLog2 = 3;
  const std::int64_t members = ceil_div(std::int64_t{blocks} * threads, member_threads);
  if (!progress_ || !std::has_single_bit(threads) || threads < kWarp || members < kLeastMembers ||
      members > 1 << Grouping::kMemberBits)
    return std::nullopt;
  const auto groups_log2 = static_cast<std::uint16_t>(ceil_log2(members) - kMembersInGroupLog2);
  // The lists take an eighth of the table at most.
  if ((std::size_t{1} << groups_log2) / Grouping::kGroupsInPage > slots_in(job.sets_log2) / 8)
    return std::nullopt;
  // Streams that are used in a row get different eighths.
  const auto first_page =
      static_cast<unsigned>((job.launch_id >> kLaunchIdShift) / 2 % 8 * (slots_in(job.sets_log2) / 8));
  return Grouping{progress_ + (job.launch_id >> kLaunchIdShift),     static_cast<unsigned>(members),
                  static_cast<std::uint16_t>(member_threads),        groups_log2,
                  static_cast<unsigned>(ceil_div(members, threads)), first_page};
}

}  // namespace detshim::rewriter
