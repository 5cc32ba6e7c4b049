// Copies, allocations and the like. These functions take only integers and pointers, so one type of handler
// serves all that differ only in how many follow. Any of them can wait for the GPU, so each reports rewritten
// kernels' failures.
#include <algorithm>
#include <bit>

#include "interpose/binding/define.h"
#include "interpose/inspect/launches.h"
#include "interpose/inspect/trace_file.h"
#include "interpose/launch/failures.h"
#include "interpose/launch/gate.h"
#include "interpose/launch/observers.h"
#include "interpose/launch/waiting.h"
#include "interpose/loader/modules.h"
#include "interpose/snapshot/allocations.h"
#include "interpose/snapshot/gpu_memory.h"

namespace detshim {
namespace {

using Word = std::uint64_t;
using WordFunction = CUresult (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word);

// Which stream a call is on.
enum class Order : std::uint8_t { at_once, legacy, per_thread };
enum class Direction : std::uint8_t { upload, download, any };
enum class Change : std::uint8_t {
  contents,
  free,
  unmap,
  begin_capture,
  end_capture,
  wait,      // a stream is to wait for a word or a semaphore
  share,     // with another process
  allocate,  // from here on, they give the program memory
  allocate_pitched,
  allocate_in_stream,
  allocate_on_host,
  register_host,
  map
};

using Words = std::array<Word, 9>;

// Other GPUs write to a collective library's buffers at any time, so a replay must not put them back.
bool is_for_collectives() {
  return std::ranges::any_of(calling_modules(), [](const Module& caller) {
    return caller.file_name().starts_with("libnccl") || caller.file_name().starts_with("libnvshmem");
  });
}

void note(const Words& words, Change kind) {
  const auto result = [&](std::size_t i) { return *std::bit_cast<const Word*>(words[i]); };
  unsigned long long context = 0;
  if (kind == Change::allocate_on_host) return note_host_range(result(0), words[1]);
  if (kind == Change::register_host || (kind == Change::map && !is_on_gpu(words[0])))
    return note_host_range(words[0], words[1]);
  if (is_for_collectives()) return;
  if (kind == Change::map) {
    const bool is_writable =
        std::bit_cast<const CUmemAccessDesc*>(words[2])->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    if (is_writable) note_allocation(words[0], words[1], 0);
  } else if (kind == Change::allocate_in_stream) {
    // A graph's own memory exists only while the graph runs.
    if (!is_any_capturing() || is_on_gpu(result(0))) note_allocation(result(0), words[1], 0);
  } else if (driver().CtxGetId(nullptr, &context) == CUDA_SUCCESS) {
    note_allocation(result(0), kind == Change::allocate ? words[1] : result(1) * words[3], context);
  }
}

CUresult tracked_change(WordFunction real, const Words& words, Change kind) {
  if (kind == Change::free || kind == Change::unmap)
    forget_allocation(words[0], kind == Change::unmap ? words[1] : 0);
  CUresult status = std::apply(real, words);
  if (status == CUDA_ERROR_OUT_OF_MEMORY && move_mirrors_to_host()) status = std::apply(real, words);
  if (status == CUDA_SUCCESS && kind >= Change::allocate) note(words, kind);
  return status;
}

CUresult change(WordFunction real, const Words& words, Change kind) {
  const Passage passage;
  const auto call = [&] { return std::apply(real, words); };
  if (kind == Change::begin_capture) return begin_capture(call);
  if (kind == Change::end_capture) return end_capture(call);
  if (kind == Change::wait) note_waiting_work();
  if (kind == Change::share && !is_for_collectives()) note_shared_memory();
  const CUresult status = is_hunting() || settings().verify ? tracked_change(real, words, kind) : call();
  report_failures();
  return status;
}

CUresult traced_copy(WordFunction real, const Words& words, Direction kind, Order order, Word on) {
  const CUresult status = change(real, words, Change::contents);
  const Word to = words[0];
  const Word from = words[1];
  const Word bytes = words[2];
  if (!is_checking() || status != CUDA_SUCCESS || bytes == 0) return status;
  if (kind == Direction::any) {
    if (is_on_gpu(to) == is_on_gpu(from)) return status;
    kind = is_on_gpu(to) ? Direction::upload : Direction::download;
  }
  if (order != Order::at_once) {
    CUstream stream =
        on == 0 && order == Order::per_thread ? CU_STREAM_PER_THREAD : std::bit_cast<CUstream>(on);
    if (is_capturing(stream)) return status;
    const RelaxedCapture relaxed;
    if (kind == Direction::download) check(driver().StreamSynchronize(stream), "wait for a copy");
  }
  inspect::on_copy(kind == Direction::upload ? TraceLine::Kind::upload : TraceLine::Kind::download,
                   std::bit_cast<const void*>(kind == Direction::upload ? from : to), bytes);
  return status;
}

template <Direction kKind>
struct Copy {
  template <Order kOrder>
  static CUresult in(WordFunction real, Word to, Word from, Word bytes, Word stream, Word, Word, Word, Word,
                     Word) {
    return traced_copy(real, {to, from, bytes, stream}, kKind, kOrder, stream);
  }
};

template <Order kOrder>
CUresult on_copy_with_attributes(WordFunction real, Word to, Word from, Word bytes, Word attributes,
                                 Word stream) {
  return traced_copy(real, {to, from, bytes, attributes, stream}, Direction::any, kOrder, stream);
}

template <Change kKind = Change::contents>
CUresult on_change(WordFunction real, Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h,
                   Word i) {
  return change(real, {a, b, c, d, e, f, g, h, i}, kKind);
}

CUresult on_open_shared(CUresult (*real)(CUdeviceptr*, CUipcMemHandle, unsigned), CUdeviceptr* memory,
                        CUipcMemHandle handle, unsigned flags) {
  const Passage passage;
  if (!is_for_collectives()) note_shared_memory();
  return real(memory, handle, flags);
}

}  // namespace

DETSHIM_MEMORY_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim
