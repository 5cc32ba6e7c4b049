// Which release of a package a library belongs to.
#pragma once

#include <string>

#include "kernel_db/signature.h"

namespace detshim {

// Whether the signature lists releases, and the library's is not among them. That is read from the name of
// its package's .dist-info folder, so a library that pip did not install belongs to none.
bool is_unlisted(const Signature& signature, const std::string& library_path);

}  // namespace detshim
