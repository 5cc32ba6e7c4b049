// A map from kernel handles that is read on every launch, so reading takes no lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

namespace detshim {

template <class Value>
class HandleCache {
 public:
  [[gnu::always_inline]] Value* find(const void* handle) const {
    const std::uint64_t clearings = clearings_.load(std::memory_order_acquire);
    Table* table = table_.load(std::memory_order_acquire);
    if (!table) return nullptr;
    const Slot& slot = table->slot_for(handle);
    // The slot may have been empty, and since have gone to another handle.
    Value* value = slot.value.load(std::memory_order_acquire);
    const bool is_its_own = slot.handle.load(std::memory_order_acquire) == handle;
    // Or it may have been cleared, gone to another handle, and come back.
    return is_its_own && clearings_.load(std::memory_order_relaxed) == clearings ? value : nullptr;
  }

  // `handle` is not null, and `value` outlives the cache. A null one takes the handle out.
  void insert(const void* handle, Value* value) {
    const std::scoped_lock lock(mutex_);
    Table* table = table_.load();
    if (!table || 2 * table->used >= table->slots.size()) {
      // The old table is kept, because a reader may still be in it.
      auto* larger = new Table{std::vector<Slot>(table ? 2 * table->slots.size() : kFirstSize), 0, table};
      for (std::size_t i = 0; table && i < table->slots.size(); ++i) {
        if (Value* kept = table->slots[i].value.load()) larger->put(table->slots[i].handle.load(), kept);
      }
      table_.store(table = larger);
    }
    table->put(handle, value);
  }

  // The slots are used again, so a program that keeps loading and unloading modules does not grow the table.
  void clear() {
    const std::scoped_lock lock(mutex_);
    if (Table* table = table_.load()) {
      ++clearings_;
      for (Slot& slot : table->slots) {
        slot.value.store(nullptr, std::memory_order_release);
        slot.handle.store(nullptr, std::memory_order_release);
      }
      table->used = 0;
    }
  }

 private:
  static constexpr std::size_t kFirstSize = 1024;

  struct Slot {
    std::atomic<const void*> handle{nullptr};
    std::atomic<Value*> value{nullptr};
  };

  struct Table {
    std::vector<Slot> slots;
    std::size_t used;
    const Table* older;

    // The handle's slot, or the empty one where it belongs.
    Slot& slot_for(const void* handle) {
      for (std::size_t i = reinterpret_cast<std::uintptr_t>(handle) * 0x9e3779b97f4a7c15 >> 32;; ++i) {
        Slot& slot = slots[i & (slots.size() - 1)];
        const void* held = slot.handle.load(std::memory_order_acquire);
        if (held == handle || !held) return slot;
      }
    }

    void put(const void* handle, Value* value) {
      Slot& slot = slot_for(handle);
      if (!slot.handle.exchange(handle)) ++used;
      slot.value.store(value);
    }
  };

  std::atomic<Table*> table_{nullptr};
  std::atomic<std::uint64_t> clearings_{0};
  std::mutex mutex_;
};

}  // namespace detshim
