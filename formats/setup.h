// The settings that change bits: detshim's own, and the variables of the libraries beneath it.
#pragma once

#include <map>
#include <string>

#include "formats/settings.h"

namespace detshim {

using Setup = std::map<std::string, std::string>;

// Two spellings of one setting give the same entry.
Setup setup_of(const Settings& settings);

// `environment` is a null-ended list of NAME=value.
Setup variables_that_change_bits(const char* const* environment);

}  // namespace detshim
