// fmt::format, compiled once: from its headers, it costs each unit three seconds.
#pragma once

#include <fmt/format.h>

#include <string>

namespace detshim {

std::string vformatted(fmt::string_view text, fmt::format_args values);

template <class... Values>
std::string formatted(fmt::format_string<Values...> text, Values&&... values) {
#if FMT_VERSION >= 100000
  return vformatted(text.get(), fmt::make_format_args(values...));
#else
  return vformatted(text, fmt::make_format_args(values...));
#endif
}

}  // namespace detshim
