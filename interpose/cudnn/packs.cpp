#include "interpose/cudnn/packs.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace detshim::cudnn {
namespace {

struct Packs {
  using Map = std::unordered_map<Descriptor, Bindings>;

  std::mutex mutex;
  Map live;
  Map::node_type spare;

  Bindings& at(Descriptor pack) {
    if (spare && !live.contains(pack)) {
      spare.key() = pack;
      live.insert(std::exchange(spare, {}));
    }
    return live[pack];
  }
};

Packs& packs() {
  static auto* all = new Packs;
  return *all;
}

template <class T>
void assign(std::vector<T>& to, const void* values, std::int64_t count) {
  to.assign(static_cast<const T*>(values), static_cast<const T*>(values) + count);
}

}  // namespace

void* Bindings::operator[](std::int64_t id) const {
  const std::size_t index = std::ranges::find(ids, id) - ids.begin();
  return index < ids.size() && index < pointers.size() ? pointers[index] : nullptr;
}

void record_in_pack(Descriptor pack, Attribute name, std::int64_t count, const void* values) {
  if (name != kPackIds && name != kPackPointers) return;
  const std::scoped_lock lock(packs().mutex);
  Bindings& bindings = packs().at(pack);
  name == kPackIds ? assign(bindings.ids, values, count) : assign(bindings.pointers, values, count);
}

bool forget_pack(Descriptor pack) {
  const std::scoped_lock lock(packs().mutex);
  auto node = packs().live.extract(pack);
  if (!node) return false;
  node.mapped().ids.clear();
  node.mapped().pointers.clear();
  packs().spare = std::move(node);
  return true;
}

Bindings bindings_in(Descriptor pack) {
  const std::scoped_lock lock(packs().mutex);
  const auto found = packs().live.find(pack);
  return found == packs().live.end() ? Bindings{} : found->second;
}

}  // namespace detshim::cudnn
