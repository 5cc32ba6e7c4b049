#include "interpose/snapshot/gpu_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <map>
#include <mutex>

#include "base/declined.h"
#include "base/lasting.h"

namespace detshim {

struct Region {
  CUdeviceptr start;
  std::size_t bytes;
  unsigned long long context;
  CUdeviceptr mirror = 0;
  unsigned long long mirror_context = 0;  // 0: it is on the host
  MemoryState::Hashes mirrored{};

  [[nodiscard]] std::size_t pages() const { return (bytes + pages::kBytes - 1) / pages::kBytes; }
};

namespace {

struct Regions {
  std::mutex mutex;
  std::map<CUdeviceptr, Region> by_start;
  bool may_mirror_on_gpu = true;
};

Regions& regions() { return immortal<Regions>(); }

void drop_mirror(Region& region) {
  unsigned long long current = 0;
  if (region.mirror && region.mirror_context == 0) munmap(std::bit_cast<void*>(region.mirror), region.bytes);
  // The mirror of a context that has gone went with it, and its address may be another's now.
  if (region.mirror_context != 0 && driver().CtxGetId(nullptr, &current) == CUDA_SUCCESS &&
      current == region.mirror_context) {
    const RelaxedCapture relaxed;
    driver().MemFree(region.mirror);
  }
  region = {region.start, region.bytes, region.context};
}

// It starts as zeros. The GPU is faster, but most of its memory is left to the program.
void make_mirror(Region& region, Queue& queue) {
  constexpr std::size_t kWorthAnAllocation = 1 << 20;
  std::size_t free = 0;
  std::size_t total = 0;
  if (regions().may_mirror_on_gpu && region.bytes >= kWorthAnAllocation &&
      driver().MemGetInfo(&free, &total) == CUDA_SUCCESS && free > total / 2 + region.bytes &&
      driver().MemAlloc(&region.mirror, region.bytes) == CUDA_SUCCESS) {
    region.mirror_context = queue.context().id();
    queue.zero(std::bit_cast<void*>(region.mirror), region.bytes);
  } else {
    void* memory = mmap(nullptr, region.bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw Declined("there is no host memory for a copy of the GPU's");
    region.mirror = std::bit_cast<CUdeviceptr>(memory);
  }
  region.mirrored.assign(region.pages(), 0);
}

std::size_t available_host_bytes() {
  std::ifstream file("/proc/meminfo");
  for (std::string word; file >> word;) {
    if (std::size_t kibibytes = 0; word == "MemAvailable:" && file >> kibibytes) return kibibytes << 10;
  }
  return SIZE_MAX;
}

void erase(CUdeviceptr start, std::size_t bytes) {
  auto& all = regions().by_start;
  auto next = all.upper_bound(start);
  if (next != all.begin()) --next;
  while (next != all.end() && next->first < start + bytes) {
    Region region = next->second;
    const CUdeviceptr end = region.start + region.bytes;
    if (end <= start) {
      ++next;
      continue;
    }
    drop_mirror(region);
    next = all.erase(next);
    if (region.start < start)
      all.try_emplace(region.start, Region{region.start, start - region.start, region.context});
    if (end > start + bytes)
      all.try_emplace(start + bytes, Region{start + bytes, end - start - bytes, region.context});
  }
}

std::vector<Region*> regions_of(unsigned long long context) {
  std::vector<Region*> own;
  for (auto& [start, region] : regions().by_start) {
    if (region.mirror_context != 0 && region.mirror_context != context) drop_mirror(region);
    if (region.context == 0 || region.context == context) own.push_back(&region);
  }
  if (own.empty()) throw Declined("the program holds no GPU memory that detshim knows of");
  return own;
}

std::vector<pages::Span> spans_of(const std::vector<Region*>& regions) {
  std::vector<pages::Span> spans;
  std::size_t page = 0;
  for (const Region* region : regions) {
    spans.push_back({std::bit_cast<const unsigned char*>(region->start), region->bytes, page});
    page += region->pages();
  }
  return spans;
}

}  // namespace

void note_allocation(CUdeviceptr start, std::size_t bytes, unsigned long long context) {
  if (bytes == 0) return;
  const std::scoped_lock lock(regions().mutex);
  erase(start, bytes);
  regions().by_start.try_emplace(start, Region{start, bytes, context});
}

void forget_allocation(CUdeviceptr start, std::size_t bytes) {
  const std::scoped_lock lock(regions().mutex);
  const auto whole = regions().by_start.find(start);
  if (bytes == 0 && whole != regions().by_start.end()) bytes = whole->second.bytes;
  if (bytes > 0) erase(start, bytes);
}

bool move_mirrors_to_host() {
  const std::scoped_lock lock(regions().mutex);
  regions().may_mirror_on_gpu = false;
  bool had_some = false;
  for (auto& [start, region] : regions().by_start) {
    if (region.mirror_context == 0) continue;
    drop_mirror(region);
    had_some = true;
  }
  return had_some;
}

MemoryState::MemoryState(Queue& queue, CUstream stream)
    : queue_(queue),
      stream_(stream),
      regions_(regions_of(queue.context().id())),
      spans_(spans_of(regions_)),
      scratch_(queue.scratch(table_bytes() + page_count() * sizeof(std::uint64_t))) {
  if (!scratch_) throw Declined("there is too little scratch; raise DETSHIM_SCRATCH");
  check(driver().MemcpyHtoDAsync(std::bit_cast<CUdeviceptr>(scratch_.data()), spans_.data(),
                                 spans_.size() * sizeof(pages::Span), stream_),
        "copy to the GPU");
  const Hashes now = hashes();
  std::size_t new_host_bytes = 0;
  for (std::size_t i = 0; i < regions_.size(); ++i) {
    Region& region = *regions_[i];
    if (!region.mirror) make_mirror(region, queue_);
    for (std::size_t page = 0; page < region.pages() && region.mirror_context == 0; ++page)
      new_host_bytes +=
          region.mirrored[page] == 0 && now[spans_[i].first_page + page] != 0 ? pages::kBytes : 0;
  }
  if (new_host_bytes > 64 * pages::kBytes && new_host_bytes > available_host_bytes() / 2)
    throw Declined("there is too little host memory for a copy of the GPU's");
  copy_changed_pages(now, true);
}

std::size_t MemoryState::page_count() const { return spans_.back().first_page + regions_.back()->pages(); }
std::size_t MemoryState::table_bytes() const { return scratch_aligned(spans_.size() * sizeof(pages::Span)); }

void MemoryState::disturb() {
  queue_.launch({"page_hashes"}, static_cast<std::int64_t>(page_count()), pages::kThreads,
                pages::Params{reinterpret_cast<const pages::Span*>(scratch_.data()),
                              static_cast<unsigned>(spans_.size()),
                              reinterpret_cast<std::uint64_t*>(scratch_.data() + table_bytes())});
}

MemoryState::Hashes MemoryState::hashes() {
  disturb();
  Hashes all(page_count());
  check(driver().MemcpyDtoHAsync(all.data(), std::bit_cast<CUdeviceptr>(scratch_.data() + table_bytes()),
                                 all.size() * sizeof(all[0]), stream_),
        "copy from the GPU");
  check(driver().StreamSynchronize(stream_), "wait for a stream");
  return all;
}

void MemoryState::copy_changed_pages(const Hashes& now, bool to_mirror) {
  for (std::size_t i = 0; i < regions_.size(); ++i) {
    Region& region = *regions_[i];
    const std::uint64_t* own = &now[spans_[i].first_page];
    for (std::size_t first = 0, end = 0; first < region.pages(); first = end + 1) {
      for (end = first; end < region.pages() && own[end] != region.mirrored[end];) ++end;
      if (end == first) continue;
      const std::size_t offset = first * pages::kBytes;
      check(driver().MemcpyAsync((to_mirror ? region.mirror : region.start) + offset,
                                 (to_mirror ? region.start : region.mirror) + offset,
                                 std::min(end * pages::kBytes, region.bytes) - offset, stream_),
            "copy GPU memory");
      if (to_mirror) std::copy(own + first, own + end, &region.mirrored[first]);
    }
  }
  check(driver().StreamSynchronize(stream_), "wait for a stream");
}

void MemoryState::restore(const Hashes& now) { copy_changed_pages(now, false); }

bool MemoryState::holds(CUdeviceptr address) const {
  return std::ranges::any_of(regions_,
                             [&](const Region* region) { return address - region->start < region->bytes; });
}

const pages::Span& MemoryState::span_of(std::size_t page) const {
  return *std::prev(std::ranges::upper_bound(spans_, page, {}, &pages::Span::first_page));
}

CUdeviceptr MemoryState::address_of(std::size_t page) const {
  return std::bit_cast<CUdeviceptr>(span_of(page).start) + (page - span_of(page).first_page) * pages::kBytes;
}

std::string MemoryState::read(const std::vector<std::size_t>& wanted) {
  std::string bytes(wanted.size() * pages::kBytes, '\0');
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const pages::Span& span = span_of(wanted[i]);
    const std::size_t offset = (wanted[i] - span.first_page) * pages::kBytes;
    check(driver().MemcpyDtoHAsync(&bytes[i * pages::kBytes], std::bit_cast<CUdeviceptr>(span.start + offset),
                                   std::min(pages::kBytes, span.bytes - offset), stream_),
          "copy from the GPU");
  }
  check(driver().StreamSynchronize(stream_), "wait for a stream");
  return bytes;
}

}  // namespace detshim
