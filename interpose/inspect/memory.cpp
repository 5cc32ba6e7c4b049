#include "interpose/inspect/memory.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <set>

#include "interpose/inspect/gpu_memory.h"
#include "interpose/inspect/inspection.h"
#include "interpose/launch/gate.h"
#include "interpose/launch/rewrites.h"
#include "interpose/launch/waiting.h"
#include "interpose/loader/modules.h"

namespace detshim::inspect {
namespace {

unsigned attribute_of(CUdeviceptr address, CUpointer_attribute attribute) {
  unsigned value = 0;
  return driver().PointerGetAttribute(&value, attribute, address) == CUDA_SUCCESS ? value : 0;
}

bool is_on_gpu(CUdeviceptr address) {
  return attribute_of(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_DEVICE;
}

// Other GPUs write to a collective library's buffers at any time, so a replay must not put them back.
bool is_for_collectives() {
  return std::ranges::any_of(calling_modules(), [](const Module& caller) {
    return caller.file_name().starts_with("libnccl") || caller.file_name().starts_with("libnvshmem");
  });
}

// The start and size of all host memory that the program has ever mapped.
auto& host_ranges() {
  static auto* all = new std::pair<std::mutex, std::set<std::pair<Word, Word>>>;
  return *all;
}

void note_host_range(Word start, Word bytes) {
  const std::scoped_lock lock(host_ranges().first);
  host_ranges().second.emplace(start, bytes);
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

CUresult change_in_hunt(WordFunction real, const Words& words, Change kind) {
  if (kind == Change::free || kind == Change::unmap)
    forget_allocation(words[0], kind == Change::unmap ? words[1] : 0);
  CUresult status = std::apply(real, words);
  if (status == CUDA_ERROR_OUT_OF_MEMORY && move_mirrors_to_host()) status = std::apply(real, words);
  if (status == CUDA_SUCCESS && kind >= Change::allocate) note(words, kind);
  return status;
}

}  // namespace

bool is_shared_with_host(CUdeviceptr address) {
  if (attribute_of(address, CU_POINTER_ATTRIBUTE_IS_MANAGED) != 0) return true;
  if (attribute_of(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) != CU_MEMORYTYPE_HOST) return false;
  // A struct's padding often holds an old pointer to the driver's own buffers.
  const std::scoped_lock lock(host_ranges().first);
  return std::ranges::any_of(host_ranges().second,
                             [address](const auto& range) { return address - range.first < range.second; });
}

CUresult copy(WordFunction real, const Words& words, Copy kind, Order order) {
  const CUresult status = change(real, words, Change::contents);
  const Word to = words[0];
  const Word from = words[1];
  const Word bytes = words[2];
  if (!is_checking() || status != CUDA_SUCCESS || bytes == 0) return status;
  if (kind == Copy::any) {
    if (is_on_gpu(to) == is_on_gpu(from)) return status;
    kind = is_on_gpu(to) ? Copy::upload : Copy::download;
  }
  if (order != Order::at_once) {
    CUstream stream = words[3] == 0 && order == Order::per_thread ? CU_STREAM_PER_THREAD
                                                                  : std::bit_cast<CUstream>(words[3]);
    if (is_capturing(stream)) return status;
    const RelaxedCapture relaxed;
    if (kind == Copy::download) check(driver().StreamSynchronize(stream), "wait for a copy");
  }
  write({kind == Copy::upload ? TraceLine::Kind::upload : TraceLine::Kind::download, bytes,
         hash_without_addresses(std::bit_cast<const void*>(kind == Copy::upload ? from : to), bytes)});
  return status;
}

CUresult change(WordFunction real, const Words& words, Change kind) {
  const Passage passage;
  const auto call = [&] { return std::apply(real, words); };
  if (kind == Change::begin_capture) return begin_capture(call);
  if (kind == Change::end_capture) return end_capture(call);
  if (kind == Change::wait) note_waiting_work();
  if (kind == Change::share && !is_for_collectives()) note_shared_memory();
  const CUresult status = is_hunting() ? change_in_hunt(real, words, kind) : call();
  report_failures();
  return status;
}

CUresult on_open_shared(CUresult (*real)(CUdeviceptr*, CUipcMemHandle, unsigned), CUdeviceptr* memory,
                        CUipcMemHandle handle, unsigned flags) {
  const Passage passage;
  if (!is_for_collectives()) note_shared_memory();
  return real(memory, handle, flags);
}

}  // namespace detshim::inspect
