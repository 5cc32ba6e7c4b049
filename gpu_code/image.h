// Images, which are what the driver loads: fatbins, cubins and PTX.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu_code/bytes.h"
#include "gpu_code/finding.h"

namespace detshim {

inline constexpr Bytes kFatbinMagic("\x50\xed\x55\xba\x01\x00\x10\x00", 8);

// The most that one part of a fatbin may unpack to.
inline constexpr std::size_t kMaxUnpackedBytes = std::size_t{512} << 20;

// The fatbin or cubin at the start of `bytes`, or the text up to the first zero byte.
Bytes image_at(Bytes bytes);

// With an `architecture`, such as 90, only the parts of a fatbin that such a GPU would run are read. Throws
// ScanError, perhaps after some kernels have been visited.
void scan_image(Bytes image, const KernelVisitor& visit, std::optional<int> architecture = {});

// The names of the variables that its kernels may write to. Throws ScanError.
std::vector<std::string> variables_of(Bytes image, std::optional<int> architecture);

// The PTX of the code that a GPU of this architecture would run, or with none, of the newest code. PTX for
// another architecture than that code's will not do: the source may differ between them. Throws ScanError.
std::vector<std::string> ptx_of(Bytes image, std::optional<int> architecture = {});

// The cubin that a GPU of this architecture would run. Empty if it would compile PTX, or has a choice. Throws
// ScanError.
std::string cubin_of(Bytes image, int architecture);

}  // namespace detshim
