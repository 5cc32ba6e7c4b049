// A map from kernel handles that is read on every launch, so reading takes no lock.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "base/lasting.h"

namespace detshim {

template <class Value>
class HandleCache {
 public:
  [[gnu::always_inline]] Value* find(const void* handle) const {
    const std::uint64_t clearings = clearings_.load(std::memory_order_acquire);
    const Table table = table_.load(std::memory_order_acquire);
    if (!table) return nullptr;
    const Slot& slot = table.slot_for(handle);
    // The slot may have been empty, and since have gone to another handle.
    Value* value = slot.value.load(std::memory_order_acquire);
    const bool is_its_own = slot.handle.load(std::memory_order_acquire) == handle;
    // Or it may have been cleared, gone to another handle, and come back.
    return is_its_own && clearings_.load(std::memory_order_relaxed) == clearings ? value : nullptr;
  }

  // `handle` is not null, and `value` outlives the cache. A null one takes the handle out.
  void insert(const void* handle, Value* value) {
    const std::scoped_lock lock(mutex_);
    Table table = table_.load();
    if (!table || 2 * used_ >= table.slots().size()) table = grow(table);
    put(table, handle, value);
  }

  // The slots are used again, so a program that keeps loading and unloading modules does not grow the table.
  void clear() {
    const std::scoped_lock lock(mutex_);
    if (const Table table = table_.load()) {
      ++clearings_;
      for (Slot& slot : table.slots()) {
        slot.value.store(nullptr, std::memory_order_release);
        slot.handle.store(nullptr, std::memory_order_release);
      }
      used_ = 0;
    }
  }

 private:
  static constexpr std::size_t kFirstSize = 256;

  struct Slot {
    std::atomic<const void*> handle{nullptr};
    std::atomic<Value*> value{nullptr};
  };

  // One word, so that a reader gets from the cache to a slot in one step. The low bits of the slots' address
  // hold the logarithm of their number.
  class Table {
   public:
    Table() = default;
    explicit Table(std::size_t size) {
      auto* first = static_cast<Slot*>(lasting_bytes(size * sizeof(Slot), kAlignment));
      std::uninitialized_default_construct_n(first, size);
      word_ = std::bit_cast<std::uintptr_t>(first) + std::countr_zero(size);
    }

    explicit operator bool() const { return word_ != 0; }

    [[nodiscard]] std::span<Slot> slots() const {
      return {std::bit_cast<Slot*>(word_ - word_ % kAlignment), std::size_t{1} << word_ % kAlignment};
    }

    // The handle's slot, or the empty one where it belongs.
    [[nodiscard, gnu::always_inline]] Slot& slot_for(const void* handle) const {
      for (std::size_t i = reinterpret_cast<std::uintptr_t>(handle) * 0x9e3779b97f4a7c15 >> 32;; ++i) {
        Slot& slot = slots()[i & (slots().size() - 1)];
        const void* held = slot.handle.load(std::memory_order_acquire);
        if (held == handle || !held) return slot;
      }
    }

   private:
    static constexpr std::size_t kAlignment = 64;
    std::uintptr_t word_ = 0;
  };

  void put(Table table, const void* handle, Value* value) {
    Slot& slot = table.slot_for(handle);
    if (!slot.handle.exchange(handle)) ++used_;
    slot.value.store(value);
  }

  // The old table is kept, because a reader may still be in it.
  Table grow(Table old) {
    const Table larger(old ? 2 * old.slots().size() : kFirstSize);
    used_ = 0;
    for (const Slot& slot : old ? old.slots() : std::span<Slot>()) {
      if (Value* kept = slot.value.load()) put(larger, slot.handle.load(), kept);
    }
    table_.store(larger);
    return larger;
  }

  std::atomic<Table> table_{};
  std::atomic<std::uint64_t> clearings_{0};
  std::size_t used_ = 0;
  std::mutex mutex_;
};

}  // namespace detshim
