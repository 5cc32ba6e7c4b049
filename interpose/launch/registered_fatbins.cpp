#include "interpose/launch/registered_fatbins.h"

#include <cstring>

#include "gpu_code/image.h"

namespace detshim {
namespace {

struct Wrapper {
  static constexpr std::uint32_t kMagic = 0x466243b1;
  std::uint32_t magic;
  std::uint32_t version;
  const char* fatbin;
};

}  // namespace

const char* unwrapped(const void* image) {
  std::uint32_t magic = 0;
  std::memcpy(&magic, image, sizeof(magic));
  return magic == Wrapper::kMagic ? static_cast<const Wrapper*>(image)->fatbin
                                  : static_cast<const char*>(image);
}

std::vector<Bytes> fatbins_registered_by(const Module& module) {
  std::vector<Bytes> fatbins;
  const std::uint32_t magic = Wrapper::kMagic;
  for (const Bytes segment : module.variables) {
    const auto next = [&](std::size_t from) {
      return find_in(segment, {reinterpret_cast<const char*>(&magic), sizeof(magic)}, from);
    };
    for (std::size_t at = next(0); at != Bytes::npos && at + sizeof(Wrapper) <= segment.size();
         at = next(at + 1)) {
      const Bytes rest = module.constants_from(read_at<Wrapper>(segment, at, "a wrapper").fatbin);
      if (rest.starts_with(kFatbinMagic)) fatbins.push_back(rest);
    }
  }
  return fatbins;
}

}  // namespace detshim
