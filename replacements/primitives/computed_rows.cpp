#include "replacements/primitives/computed_rows.h"

#include "runtime/queue.h"

namespace detshim {

Keys store_keys(Queue& queue, const ComputedRows& computed, const Keys& window, std::int64_t first_row,
                int rows, std::byte* memory) {
  queue.launch({computed.op_name, name_of(computed.dtype), "keys"}, ceil_div(rows, kStoreKeysThreads),
               kStoreKeysThreads,
               WithOrigin{StoreKeysParams{window, rows, reinterpret_cast<std::uint32_t*>(memory)}, first_row},
               computed.description);
  return {memory, Keys::Form::int32, 0, window.range};
}

}  // namespace detshim
