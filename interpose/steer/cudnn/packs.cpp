#include "interpose/steer/cudnn/packs.h"
#include "base/lasting.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>

namespace detshim::cudnn {
namespace {

// A program may not change a pack from two threads at once, so only finding its bindings needs care.
struct Packs {
  struct Slot {
    std::atomic<Descriptor> pack{};
    Bindings bindings;
  };

  std::array<Slot, 4> slots;
  std::atomic<std::size_t> other_count{0};
  std::mutex mutex;
  std::unordered_map<Descriptor, Bindings> others;
  Bindings none;

  Slot* slot_of(Descriptor pack) {
    const auto found = std::ranges::find_if(slots, [pack](const Slot& slot) { return slot.pack == pack; });
    return pack && found != slots.end() ? &*found : nullptr;
  }

  Bindings* find(Descriptor pack) {
    if (Slot* slot = slot_of(pack)) return &slot->bindings;
    if (other_count == 0) return nullptr;
    const std::scoped_lock lock(mutex);
    const auto found = others.find(pack);
    return found == others.end() ? nullptr : &found->second;
  }

  Bindings& at(Descriptor pack) {
    if (Bindings* known = find(pack)) return *known;
    for (Slot& slot : slots) {
      if (Descriptor free = nullptr; slot.pack.compare_exchange_strong(free, pack)) return slot.bindings;
    }
    const std::scoped_lock lock(mutex);
    ++other_count;
    return others[pack];
  }
};

Packs& packs() { return immortal<Packs>(); }

template <class T>
void assign(std::vector<T>& to, const void* values, std::int64_t count) {
  to.assign(static_cast<const T*>(values), static_cast<const T*>(values) + count);
}

}  // namespace

void* Bindings::operator[](std::int64_t id) const {
  const std::size_t index = std::ranges::find(ids, id) - ids.begin();
  return index < ids.size() && index < pointers.size() ? pointers[index] : nullptr;
}

[[gnu::hot]] void record_in_pack(Descriptor pack, Attribute name, std::int64_t count, const void* values) {
  if (name == kPackIds) assign(packs().at(pack).ids, values, count);
  if (name == kPackPointers) assign(packs().at(pack).pointers, values, count);
  if (name == kPackWorkspace) packs().at(pack).workspace = *static_cast<void* const*>(values);
  if (name > kPackWorkspace) packs().at(pack).says_more = true;
}

[[gnu::hot]] bool is_known_pack(Descriptor descriptor) { return packs().slot_of(descriptor) != nullptr; }

[[gnu::hot]] bool forget_pack(Descriptor pack) {
  Packs& all = packs();
  if (Packs::Slot* slot = all.slot_of(pack)) {
    slot->bindings.ids.clear();
    slot->bindings.pointers.clear();
    slot->bindings.workspace = nullptr;
    slot->bindings.says_more = false;
    slot->pack.store(nullptr, std::memory_order_release);
    return true;
  }
  if (all.other_count == 0) return false;
  const std::scoped_lock lock(all.mutex);
  const std::size_t erased = all.others.erase(pack);
  all.other_count -= erased;
  return erased > 0;
}

const Bindings& bindings_in(Descriptor pack) {
  const Bindings* found = packs().find(pack);
  return found ? *found : packs().none;
}

Status execute_on(Execute real, Handle handle, Descriptor plan, const Bindings& data) {
  const Library& library = Library::of(real);
  const auto pack = library.create(kVariantPack);
  Status status = kSuccess;
  const auto set = [&](Attribute name, ValueType type, std::int64_t count, const void* values) {
    if (status == kSuccess) status = library.set_attribute(pack.get(), name, type, count, values);
  };
  set(kPackIds, kTypeInt64, std::ssize(data.ids), data.ids.data());
  set(kPackPointers, kTypePointer, std::ssize(data.pointers), static_cast<const void*>(data.pointers.data()));
  set(kPackWorkspace, kTypePointer, 1, static_cast<const void*>(&data.workspace));
  if (status == kSuccess) status = library.finalize(pack.get());
  return status == kSuccess ? real(handle, plan, pack.get()) : status;
}

}  // namespace detshim::cudnn
