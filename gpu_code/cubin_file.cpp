#include "gpu_code/cubin_file.h"

#include <map>

namespace detshim {

std::vector<ParameterPlace> parameters_in(Bytes info) {
  std::map<int, ParameterPlace> by_ordinal;
  for_each_attribute(info, [&by_ordinal](const Attribute& attribute) {
    const bool is_small = attribute.header.id == Attribute::kSmallParameter;
    if (!is_small && attribute.header.id != Attribute::kLargeParameter) return;
    const auto parameter = read_at<Attribute::Parameter>(attribute.payload, 0, "a parameter");
    by_ordinal[parameter.ordinal] = {parameter.offset,
                                     is_small ? parameter.size >> 18 : parameter.size & 0xffff};
  });
  std::vector<ParameterPlace> places;
  places.reserve(by_ordinal.size());
  for (const auto& [ordinal, place] : by_ordinal) places.push_back(place);
  return places;
}

}  // namespace detshim
