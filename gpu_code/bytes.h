// Bounds-checked reads from binaries that may be damaged.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace detshim {

using Bytes = std::string_view;

struct ScanError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// `what` names the part for the error.
inline Bytes slice(Bytes bytes, std::uint64_t offset, std::uint64_t size, const char* what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    throw ScanError(std::string("it is truncated or corrupt: ") + what + " lies beyond the end");
  }
  return bytes.substr(offset, size);
}

template <class T>
T read_at(Bytes bytes, std::uint64_t offset, const char* what) {
  T value;
  const Bytes source = slice(bytes, offset, sizeof(T), what);
  std::memcpy(&value, source.data(), source.size());
  return value;
}

// Much faster than string_view's own search.
inline std::size_t find_in(Bytes bytes, Bytes wanted, std::size_t from = 0) {
  if (from >= bytes.size()) return Bytes::npos;
  const void* found = memmem(bytes.data() + from, bytes.size() - from, wanted.data(), wanted.size());
  return found ? static_cast<const char*>(found) - bytes.data() : Bytes::npos;
}

}  // namespace detshim
