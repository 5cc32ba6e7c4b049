// The key of each row or position, in the forms that the primitives read.
#pragma once

#include <cassert>
#include <cstdint>

#include "base/element.h"

namespace detshim {

// The id and the key of a row that belongs to no output.
inline constexpr std::int64_t kNoId = -1;
inline constexpr std::uint32_t kNoKey = 0xffffffff;
// Keys have 32 bits, so a taller output is filled a window at a time.
inline constexpr std::int64_t kMaxKeys = (std::int64_t{1} << 31) - 1;

// As in PyTorch, an index out of range is the program's error, and must not pass unseen.
DETSHIM_HD bool is_in_bounds(std::uint64_t index, std::uint64_t size) {
#ifdef __CUDA_ARCH__
  if (index >= size) __assert_fail("index out of bounds", "detshim", 0, "a replacement kernel");
#endif
  return index < size;
}

struct alignas(8) KeyedRow {
  std::uint32_t key;
  std::uint32_t row;
};

struct Keys {
  enum class Form : std::uint8_t { all_zero, int32, int64, keyed_rows };

  const void* data = nullptr;
  Form form = Form::all_zero;
  // Ids from `first` to `first + range - 1` become keys from 0; the others become kNoKey.
  std::int64_t first = 0;
  std::uint32_t range = 1;
  bool is_checked = false;  // a sort then takes a row with no key for an error

  [[nodiscard]] DETSHIM_HD std::uint32_t key_of(std::int64_t id) const {
    const std::uint64_t key = static_cast<std::uint64_t>(id) - static_cast<std::uint64_t>(first);
    return key < range ? static_cast<std::uint32_t>(key) : kNoKey;
  }

  template <Form kForm>
  [[nodiscard]] DETSHIM_HD KeyedRow at(std::uint32_t position) const {
    std::int64_t id = first;
    if constexpr (kForm == Form::keyed_rows) {
      const KeyedRow item = static_cast<const KeyedRow*>(data)[position];
      return {item.key < range ? item.key : kNoKey, item.row};
    } else if constexpr (kForm == Form::int32) {
      id = static_cast<const std::int32_t*>(data)[position];
    } else if constexpr (kForm == Form::int64) {
      id = static_cast<const std::int64_t*>(data)[position];
    }
    return {key_of(id), position};
  }

  // Positions from `end` on have kNoKey. The form is tested once, outside the loop, so that the loads are in
  // flight together.
  template <int N>
  DETSHIM_HD void read_at(KeyedRow (&items)[N], const int (&positions)[N], int end) const {
    switch (form) {
      case Form::all_zero: return read_as<Form::all_zero>(items, positions, end);
      case Form::int32: return read_as<Form::int32>(items, positions, end);
      case Form::int64: return read_as<Form::int64>(items, positions, end);
      default: return read_as<Form::keyed_rows>(items, positions, end);
    }
  }

  // Reads positions `start`, `start + step`, ...
  template <int N>
  DETSHIM_HD void read(KeyedRow (&items)[N], int start, int step, int end) const {
    int positions[N];
    for (int i = 0; i < N; ++i) positions[i] = start + i * step;
    read_at(items, positions, end);
  }

  [[nodiscard]] DETSHIM_HD std::uint32_t key(int position, int end) const {
    KeyedRow item[1];
    read(item, position, 1, end);
    return item[0].key;
  }

 private:
  template <Form kForm, int N>
  DETSHIM_HD void read_as(KeyedRow (&items)[N], const int (&positions)[N], int end) const {
    for (int i = 0; i < N; ++i) {
      const int position = positions[i];
      items[i] = at<kForm>(position < end ? position : end - 1);
      if (position >= end) items[i].key = kNoKey;
    }
  }
};

}  // namespace detshim
