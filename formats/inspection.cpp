#include "formats/inspection.h"

#include <nlohmann/json.hpp>

namespace detshim {

// The folder follows the JSON, which holds only UTF-8, while a path may have any bytes.
std::string Inspection::to_text() const {
  return nlohmann::ordered_json{static_cast<int>(kind), most_launches, first_launches}.dump() + " " + folder;
}

Inspection Inspection::from_text(std::string_view text) {
  const std::size_t space = text.find(' ');
  if (space == std::string_view::npos) return {};
  try {
    const auto json = nlohmann::ordered_json::parse(text.substr(0, space));
    return {std::min(json.at(0).get<Kind>(), Kind::tune), json.at(1), json.at(2),
            std::string(text.substr(space + 1))};
  } catch (const nlohmann::ordered_json::exception&) {
    return {};
  }
}

}  // namespace detshim
