// The handlers of hook_table.h's memory hooks. These functions take only integers and pointers, so one type
// of handler serves all that differ only in how many follow. Any of them can wait for the GPU, so each
// reports rewritten kernels' failures. Copies and allocations are traced only under `check` and `hunt`.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>

namespace detshim::inspect {

using Word = std::uint64_t;
using WordFunction = CUresult (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word);

// Which stream a call is on.
enum class Order : std::uint8_t { at_once, legacy, per_thread };
enum class Copy : std::uint8_t { upload, download, any };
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

CUresult copy(WordFunction real, const Words& words, Copy kind, Order order);
CUresult change(WordFunction real, const Words& words, Change kind);

template <Copy kKind>
struct On {
  template <Order kOrder>
  static CUresult copy_in(WordFunction real, Word to, Word from, Word bytes, Word stream, Word, Word, Word,
                          Word, Word) {
    return copy(real, {to, from, bytes, stream}, kKind, kOrder);
  }
};

template <Change kKind = Change::contents>
CUresult on_change(WordFunction real, Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h,
                   Word i) {
  return change(real, {a, b, c, d, e, f, g, h, i}, kKind);
}

CUresult on_open_shared(CUresult (*real)(CUdeviceptr*, CUipcMemHandle, unsigned), CUdeviceptr* memory,
                        CUipcMemHandle handle, unsigned flags);

// Whether a kernel could reach the host's memory, or managed memory, at this address.
bool is_shared_with_host(CUdeviceptr address);

}  // namespace detshim::inspect
