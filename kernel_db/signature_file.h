// Reads and validates signature files.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "kernel_db/signature.h"

namespace detshim {

inline constexpr int kSignatureFormat = 1;

// The message starts with "file:line:" where there is a line.
struct SignatureError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Both throw SignatureError, so a file is taken whole or not at all.
std::vector<Signature> parse_signatures(std::string_view toml_text, const std::string& file_name,
                                        Replacements replacements);
std::string read_signature_file(const std::string& path);

}  // namespace detshim
