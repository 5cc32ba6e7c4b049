#include "base/formatted.h"

namespace detshim {

std::string vformatted(fmt::string_view text, fmt::format_args values) { return fmt::vformat(text, values); }

}  // namespace detshim
