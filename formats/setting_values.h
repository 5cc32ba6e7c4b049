// Values as people type them. Case and surrounding spaces do not matter, except in a path's own letters.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace detshim {

std::string_view trimmed(std::string_view text);

// Trimmed, in lower case.
std::string plain(std::string_view text);

// Whether `text` turns something on or off. Nothing for any other word.
std::optional<bool> parse_switch(std::string_view text);

// These throw std::invalid_argument, with words that follow "NAME=value".

// In bytes. All units are powers of 1024.
std::size_t parse_size(std::string_view text);

// Expands a leading ~ or ~user, as a shell does not after an option's equals sign or inside quotes.
struct Path {
  std::string home;  // empty if the path did not start with one
  std::string rest;
};
Path parse_path(std::string_view text, std::string_view own_home);

}  // namespace detshim
