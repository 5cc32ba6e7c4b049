// Steers what Python packages decide in Python, by running the modules of python/ in the program's
// interpreter.
#pragma once

#include <span>
#include <string_view>
#include <utility>

namespace detshim {

std::span<const std::pair<std::string_view, std::string_view>> python_sources();

// To be called when Python looks up the entry point of an extension module, named without its prefix. It acts
// once, at the first of a package that it steers.
void on_python_extension(const char* name) noexcept;

}  // namespace detshim
