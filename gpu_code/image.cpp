#include "gpu_code/image.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "base/formatted.h"
#include "gpu_code/cubin.h"
#include "gpu_code/machine_code.h"
#include "gpu_code/ptx_module.h"
#include "gpu_code/ptx_scan.h"

namespace detshim {
namespace {

constexpr std::size_t kFatbinHeaderBytes = 16;
constexpr std::uint16_t kPtx = 1;
constexpr std::uint16_t kCubin = 2;
constexpr std::uint64_t kLz4 = 0x2000;
constexpr std::uint64_t kZstd = 0x8000;
constexpr std::uint64_t kThisArchitectureOnly = 0x100000;  // such as sm_90a
constexpr std::uint64_t kThisFamilyOnly = 0x200000;        // such as sm_100f

struct PartHeader {
  std::uint16_t kind, version;
  std::uint32_t header_bytes;
  std::uint64_t padded_bytes;
  std::uint32_t packed_bytes, unknown[2], architecture, name[2];
  std::uint64_t flags, reserved, unpacked_bytes;
};

struct Part {
  PartHeader header;
  Bytes payload;

  [[nodiscard]] int target() const { return static_cast<int>(header.architecture & 0xffff); }
  // A source can tell sm_90a from sm_90, so they are different targets.
  [[nodiscard]] auto whole_target() const {
    return std::pair(header.architecture, header.flags & (kThisArchitectureOnly | kThisFamilyOnly));
  }
  [[nodiscard]] bool runs_on(int architecture) const {
    if (header.flags & kThisArchitectureOnly) return target() == architecture;
    const bool needs_generation = header.kind != kPtx || header.flags & kThisFamilyOnly;
    return target() <= architecture && (!needs_generation || target() / 10 == architecture / 10);
  }
};

std::vector<Part> parts_of(Bytes fatbin) {
  std::vector<Part> parts;
  for (std::size_t at = kFatbinHeaderBytes; at < fatbin.size();) {
    const auto header = read_at<PartHeader>(fatbin, at, "a fatbin's part");
    if (header.header_bytes < sizeof(header))
      throw ScanError("it is corrupt: a fatbin's part has a short header");
    parts.push_back(
        {header, slice(fatbin, at + header.header_bytes, header.padded_bytes, "a fatbin's part")});
    at += header.header_bytes + header.padded_bytes;
  }
  return parts;
}

// The driver takes the newest machine code of the GPU's own generation, or else compiles the newest PTX. Of
// one number's targets it does not say which, so all are kept.
void keep_what_runs(std::vector<Part>& parts, int architecture) {
  const char* forced = std::getenv("CUDA_FORCE_PTX_JIT");
  const bool takes_cubins = !forced || *forced != '1';
  const auto rank = [=](const Part& part) {
    if (!part.runs_on(architecture)) return 0;
    if (part.header.kind == kCubin && takes_cubins) return 0x10000 + part.target();
    return part.header.kind == kPtx ? 1 + part.target() : 0;
  };
  int best = 1;
  for (const Part& part : parts) best = std::max(best, rank(part));
  std::erase_if(parts, [&](const Part& part) { return rank(part) != best; });
}

// Kernels must not go unlisted, but old machine code beside readable parts would only make them all suspect.
void keep_what_is_readable(std::vector<Part>& parts) {
  const auto is_unreadable = [](const Part& part) {
    return part.header.kind != kPtx &&
           (part.header.kind != kCubin || part.header.architecture < kOldestMachineCode);
  };
  if (!std::ranges::all_of(parts, is_unreadable)) std::erase_if(parts, is_unreadable);
}

class Unpacker {
 public:
  // The result lasts until the next call.
  Bytes unpack(const Part& part) {
    if (!(part.header.flags & (kLz4 | kZstd))) return part.payload;
    const std::size_t size = part.header.unpacked_bytes;
    if (size > kMaxUnpackedBytes || part.header.packed_bytes > kMaxUnpackedBytes) {
      throw ScanError(formatted("a part of a fatbin unpacks to {} bytes, and the limit is {} MiB", size,
                                kMaxUnpackedBytes >> 20));
    }
    if (size >= capacity_) {
      buffer_.reset();
      buffer_ = std::make_unique_for_overwrite<char[]>(capacity_ = size + 1);
    }
    const Bytes packed = slice(part.payload, 0, part.header.packed_bytes, "compressed data");
    const std::size_t unpacked =
        part.header.flags & kZstd
            ? ZSTD_decompress(buffer_.get(), size, packed.data(), packed.size())
            : LZ4_decompress_safe(packed.data(), buffer_.get(), static_cast<int>(packed.size()),
                                  static_cast<int>(size));
    if (unpacked != size) throw ScanError("it is corrupt or encrypted: a part of a fatbin will not unpack");
    return {buffer_.get(), size};
  }

 private:
  std::unique_ptr<char[]> buffer_;
  std::size_t capacity_ = 0;
};

// Calls `read` with each cubin or text of PTX that `scan_image` is to look at.
void for_each_code(Bytes image, std::optional<int> architecture, const std::function<void(Bytes)>& read) {
  if (!image.starts_with(kFatbinMagic)) return read(image);
  std::vector<Part> parts = parts_of(image_at(image));
  architecture ? keep_what_runs(parts, *architecture) : keep_what_is_readable(parts);
  Unpacker unpacker;
  for (const Part& part : parts) read(unpacker.unpack(part));
}

}  // namespace

Bytes image_at(Bytes bytes) {
  if (is_cubin(bytes)) return bytes.substr(0, cubin_size(bytes));
  if (!bytes.starts_with(kFatbinMagic)) return bytes.substr(0, strnlen(bytes.data(), bytes.size()));
  const auto size = read_at<std::uint64_t>(bytes, kFatbinMagic.size(), "a fatbin's header");
  return bytes.substr(0, kFatbinHeaderBytes + slice(bytes, kFatbinHeaderBytes, size, "a fatbin").size());
}

void scan_image(Bytes image, const KernelVisitor& visit, std::optional<int> architecture) {
  for_each_code(image, architecture, [&visit](Bytes code) {
    if (is_cubin(code)) return scan_cubin(code, visit);
    if (is_ptx(code)) return scan_ptx(code, visit);
    throw ScanError("it holds GPU code that is neither a cubin nor PTX, such as link-time or encrypted code");
  });
}

std::vector<std::string> variables_of(Bytes image, std::optional<int> architecture) {
  std::vector<std::string> names;
  for_each_code(image, architecture, [&names](Bytes code) {
    if (is_cubin(code)) {
      std::ranges::move(variables_in_cubin(code), std::back_inserter(names));
      return;
    }
    for (const ptx::Item& item : ptx::items_of(code.substr(0, code.find('\0')))) {
      if (item.kind == ".global") names.emplace_back(item.name);
    }
  });
  // The compiler's strings, and the empty objects of the CUDA C++ libraries, come by the hundred.
  std::erase_if(names, [](const std::string& name) {
    return name.starts_with('$') || name.starts_with("__unnamed") ||
           name.find("4cuda3std") != std::string::npos || name.find("6thrust") != std::string::npos;
  });
  return names;
}

std::string cubin_of(Bytes image, int architecture) {
  std::string cubin;
  int parts = 0;
  for_each_code(image, architecture, [&](Bytes code) { cubin = ++parts == 1 && is_cubin(code) ? code : ""; });
  return cubin;
}

std::vector<std::string> ptx_of(Bytes image, std::optional<int> architecture) {
  if (is_cubin(image)) return ptx_in_cubin(image);
  if (!image.starts_with(kFatbinMagic)) return {std::string(image)};
  std::vector<Part> parts = parts_of(image_at(image));
  if (parts.empty()) return {};
  std::vector<Part> running = parts;
  keep_what_runs(running, architecture.value_or(std::ranges::max(parts, {}, &Part::target).target()));
  const auto is_other = [&](const Part& part) { return part.whole_target() != running[0].whole_target(); };
  if (running.empty() || std::ranges::any_of(running, is_other)) return {};
  std::erase_if(parts, [&](const Part& part) { return part.header.kind != kPtx || is_other(part); });
  std::vector<std::string> texts;
  Unpacker unpacker;
  std::size_t total = 0;
  for (const Part& part : parts.empty() ? running : parts) {
    const Bytes code = unpacker.unpack(part);
    for (std::string& text : is_cubin(code) ? ptx_in_cubin(code) : std::vector{std::string(code)}) {
      total += texts.emplace_back(std::move(text)).size();
    }
    if (total > kMaxUnpackedBytes) throw ScanError("its PTX is larger than the limit for one part");
  }
  return texts;
}

}  // namespace detshim
