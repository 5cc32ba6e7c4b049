// Which release of a package a library belongs to.
#pragma once

#include <span>
#include <string>

namespace detshim {

// `releases` are such as "torch 2.11.0", and stand for their patch releases too. The library's own is read
// from the name of its package's .dist-info folder, so one that pip did not install belongs to none.
bool is_of_release(const std::string& library_path, std::span<const std::string> releases);

}  // namespace detshim
