// Reads a replacement's arguments out of one launch of the original kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/declined.h"
#include "base/dtype.h"
#include "base/launch_shape.h"
#include "kernel_db/database.h"

namespace detshim {

struct ArgumentChange {
  std::string_view name;
  std::int64_t value;  // cut to the argument's size
};

class Arguments {
 public:
  // `values[i]` points at parameter i, of `sizes[i]` bytes. Throws Declined if a signature's check fails.
  Arguments(const Match& match, std::span<const std::size_t> sizes, std::span<const void* const> values,
            const LaunchShape& shape);

  [[nodiscard]] const Replacement& replacement() const { return *match_.signature->replacement; }
  [[nodiscard]] std::string_view option(std::string_view name) const;
  [[nodiscard]] DType dtype(std::string_view name) const { return dtype_named(option(name)).value(); }

  [[nodiscard]] bool has(std::string_view name) const { return match_.signature->arguments.find(name); }
  [[nodiscard]] std::int64_t integer(std::string_view name) const { return integer(field(name)); }
  // Throws Declined if the value is negative.
  [[nodiscard]] std::int64_t count(std::string_view name) const;
  // Throws Declined if it does not fit in an int, too.
  [[nodiscard]] int small_count(std::string_view name) const;
  [[nodiscard]] std::vector<std::int64_t> counts(std::string_view name) const;
  [[nodiscard]] double real(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const { return bits(name) != 0; }
  [[nodiscard]] void* pointer(std::string_view name) const;
  [[nodiscard]] std::span<const std::byte> structure(std::string_view name) const;
  // The value's bytes, zero-extended.
  [[nodiscard]] std::uint64_t bits(std::string_view name) const { return bits(field(name)); }

  // Each parameter's new bytes, or none if it stays as it is.
  [[nodiscard]] std::vector<std::string> changed_parameters(std::span<const ArgumentChange> changes) const;

  // The original's.
  [[nodiscard]] const LaunchShape& shape() const { return shape_; }

 private:
  [[nodiscard]] const Field& field(std::string_view name) const;
  [[nodiscard]] std::size_t size_of(const Field& field) const;
  [[nodiscard]] std::uint64_t bits(const Field& field) const;
  [[nodiscard]] std::int64_t integer(const Field& field) const;
  [[nodiscard]] std::int64_t count(std::string_view name, const Field& field) const;

  const Match& match_;
  std::span<const std::size_t> sizes_;
  std::span<const void* const> values_;
  LaunchShape shape_;
};

}  // namespace detshim
