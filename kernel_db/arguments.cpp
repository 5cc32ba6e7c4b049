#include "kernel_db/arguments.h"

#include <bit>
#include <cstring>
#include <utility>

#include "base/formatted.h"

namespace detshim {

Arguments::Arguments(const Match& match, std::span<const std::size_t> sizes,
                     std::span<const void* const> values, const LaunchShape& shape)
    : match_(match), sizes_(sizes), values_(values), shape_(shape) {
  for (const auto& [left, right] : match.signature->checks) {
    if (integer(left) != integer(right)) {
      throw Declined(
          formatted("its layout fails a check: parameter {} at offset {} differs from parameter {} "
                    "at offset {}",
                    left.parameter, left.offset, right.parameter, right.offset));
    }
  }
}

std::string_view Arguments::option(std::string_view name) const {
  if (const std::string* value = match_.options.find(name)) return *value;
  throw Declined(formatted("its signature lacks the option '{}'", name));
}

std::int64_t Arguments::count(std::string_view name) const { return count(name, field(name)); }

std::int64_t Arguments::count(std::string_view name, const Field& field) const {
  const std::int64_t value = integer(field);
  if (value < 0) throw Declined(formatted("its argument '{}' is negative", name));
  return value;
}

int Arguments::small_count(std::string_view name) const {
  const std::int64_t value = count(name);
  if (!std::in_range<int>(value)) throw Declined(formatted("its argument '{}' is 2^31 or more", name));
  return static_cast<int>(value);
}

std::vector<std::int64_t> Arguments::counts(std::string_view name) const {
  const Field& list = field(name);
  std::vector<std::int64_t> values;
  for (std::size_t at = 0; at < size_of(list); at += sizeof(std::int64_t)) {
    values.push_back(count(name, {list.parameter, list.offset + at, sizeof(std::int64_t)}));
  }
  return values;
}

std::span<const std::byte> Arguments::structure(std::string_view name) const {
  const Field& whole = field(name);
  return {static_cast<const std::byte*>(values_[whole.parameter]) + whole.offset, size_of(whole)};
}

double Arguments::real(std::string_view name) const {
  if (size_of(field(name)) == sizeof(double)) return std::bit_cast<double>(bits(name));
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits(name)));
}

void* Arguments::pointer(std::string_view name) const { return std::bit_cast<void*>(bits(name)); }

std::vector<std::string> Arguments::changed_parameters(std::span<const ArgumentChange> changes) const {
  std::vector<std::string> copies(values_.size());
  for (const auto& [name, value] : changes) {
    const Field& place = field(name);
    std::string& copy = copies[place.parameter];
    if (copy.empty())
      copy.assign(static_cast<const char*>(values_[place.parameter]), sizes_[place.parameter]);
    std::memcpy(&copy[place.offset], &value, size_of(place));
  }
  return copies;
}

const Field& Arguments::field(std::string_view name) const {
  if (const Field* found = match_.signature->arguments.find(name)) return *found;
  throw Declined(formatted("its signature lacks the argument '{}'", name));
}

std::size_t Arguments::size_of(const Field& field) const {
  return field.size == 0 ? sizes_[field.parameter] : field.size;
}

std::uint64_t Arguments::bits(const Field& field) const {
  std::uint64_t value = 0;
  std::memcpy(&value, static_cast<const char*>(values_[field.parameter]) + field.offset, size_of(field));
  return value;
}

std::int64_t Arguments::integer(const Field& field) const {
  const std::uint64_t value = bits(field);
  return size_of(field) == 4 ? static_cast<std::int32_t>(value) : static_cast<std::int64_t>(value);
}

}  // namespace detshim
