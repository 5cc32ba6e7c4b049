// Element types, as signatures and kernel names spell them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace detshim {

enum class DType : std::uint8_t { f16, bf16, f32, f64, c64, c128, i8, i16, i32, i64 };

struct DTypeInfo {
  std::string_view name;
  int bytes;
};

inline constexpr std::array<DTypeInfo, 10> kDTypes{{{"f16", 2},
                                                    {"bf16", 2},
                                                    {"f32", 4},
                                                    {"f64", 8},
                                                    {"c64", 8},
                                                    {"c128", 16},
                                                    {"i8", 1},
                                                    {"i16", 2},
                                                    {"i32", 4},
                                                    {"i64", 8}}};

constexpr std::string_view name_of(DType type) { return kDTypes[static_cast<std::size_t>(type)].name; }
constexpr int size_of(DType type) { return kDTypes[static_cast<std::size_t>(type)].bytes; }

// The type that sums of a real `type` are kept in.
constexpr DType accumulator_of(DType type) { return type == DType::f64 ? DType::f64 : DType::f32; }

constexpr bool is_real(DType type) { return type <= DType::f64; }
constexpr bool is_complex(DType type) { return type == DType::c64 || type == DType::c128; }

// The type of a complex number's two parts. Any other type is its own.
constexpr DType part_of(DType type) {
  return type == DType::c64 ? DType::f32 : type == DType::c128 ? DType::f64 : type;
}

constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (std::size_t i = 0; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace detshim
