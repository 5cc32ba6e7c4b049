#include "interpose/loader/modules.h"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "base/libc_dlsym.h"

namespace detshim {
namespace {

Module describe(const dl_phdr_info& info) {
  Module module{info.dlpi_name};
  for (const ElfW(Phdr) & segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    const std::uintptr_t at = info.dlpi_addr + segment.p_vaddr;
    const auto* bytes = reinterpret_cast<const char*>(at);  // NOLINT(performance-no-int-to-ptr)
    if (segment.p_type == PT_LOAD) {
      module.begin = std::min(module.begin, at);
      module.end = std::max(module.end, at + segment.p_memsz);
      if (segment.p_flags == PF_R)
        module.constants.emplace(module.constants.begin(), bytes, segment.p_filesz);
      if (segment.p_flags == (PF_R | PF_X)) module.constants.emplace_back(bytes, segment.p_filesz);
      if (segment.p_flags == (PF_R | PF_W)) module.variables.emplace_back(bytes, segment.p_filesz);
    } else if (segment.p_type == PT_GNU_RELRO) {
      module.relocated = {bytes, segment.p_memsz};
    } else if (segment.p_type == PT_DYNAMIC) {
      for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(bytes); entry->d_tag != DT_NULL; ++entry) {
        module.defines_versions = module.defines_versions || entry->d_tag == DT_VERDEF;
      }
    }
  }
  return module;
}

// Null if the address is in none of those that were loaded.
const Elf64_Phdr* segment_at(const dl_phdr_info& info, const void* address) {
  for (const Elf64_Phdr& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    const std::uintptr_t offset =
        reinterpret_cast<std::uintptr_t>(address) - info.dlpi_addr - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_memsz) return &segment;
  }
  return nullptr;
}

// A miss is not the program's business, so it must not show in the program's next dlerror().
void* find_quietly(void* handle, const char* symbol) {
  void* found = libc_dlsym()(handle, symbol);
  if (!found) dlerror();
  return found;
}

}  // namespace

void* Module::find(const char* symbol) const {
  void* handle = dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (!handle) {
    dlerror();
    return nullptr;
  }
  void* found = find_quietly(handle, symbol);
  reinterpret_cast<decltype(&dlclose)>(next_definition("dlclose"))(handle);
  return is_in_detshim(found) ? nullptr : found;
}

std::string_view Module::constants_from(const char* address) const {
  for (const std::string_view segment : constants) {
    if (address >= segment.begin() && address < segment.end()) return {address, segment.end()};
  }
  return {};
}

bool is_constant(const void* address) {
  const auto search = [](dl_phdr_info* info, std::size_t, void* wanted) noexcept -> int {
    const Elf64_Phdr* segment = segment_at(*info, wanted);
    return segment && !(segment->p_flags & PF_W);
  };
  return dl_iterate_phdr(search, const_cast<void*>(address)) != 0;
}

std::vector<const void*> stack_frames(std::size_t most) {
  std::vector<const void*> frames;
  frames.reserve(most);
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& seen = *static_cast<std::vector<const void*>*>(data);
        seen.push_back(std::bit_cast<const void*>(_Unwind_GetIP(frame)));
        return seen.size() < seen.capacity() ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &frames);
  return frames;
}

std::vector<Module> calling_modules() {
  std::vector<Module> others = loaded_modules();
  std::vector<Module> callers;
  for (const void* address : stack_frames(32)) {
    const auto module =
        std::ranges::find_if(others, [address](const Module& one) { return one.contains(address); });
    if (module == others.end() || is_in_detshim(address)) continue;
    const std::string_view name = module->file_name();
    if (!name.starts_with("libcuda.so") && !name.starts_with("libcudart")) callers.push_back(*module);
    others.erase(module);
  }
  return callers;
}

std::vector<Module> loaded_modules() {
  std::vector<Module> modules;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* list) noexcept {
        static_cast<std::vector<Module>*>(list)->push_back(describe(*info));
        return 0;
      },
      &modules);
  return modules;
}

std::optional<Module> module_at(const void* address) {
  // A framework has hundreds, and describing one allocates.
  std::pair<const void*, std::optional<Module>> search{address, std::nullopt};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) noexcept {
        auto& [wanted, found] = *static_cast<decltype(search)*>(data);
        if (!segment_at(*info, wanted)) return 0;
        found = describe(*info);
        return 1;
      },
      &search);
  return std::move(search.second);
}

bool is_loaded_at_exit(const char* part) noexcept {
  for (const link_map* module = _r_debug.r_map; module; module = module->l_next) {
    if (std::strstr(module->l_name, part)) return true;
  }
  return false;
}

std::uint64_t modules_unloaded() noexcept {
  std::uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* result) noexcept {
        *static_cast<std::uint64_t*>(result) = info->dlpi_subs;
        return 1;
      },
      &count);
  return count;
}

// The linker defines these at the two ends of this library.
// NOLINTNEXTLINE(*-reserved-identifier)
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _etext[];

bool is_in_detshim(const void* address) { return address >= __ehdr_start && address < _etext; }

void* next_definition(const char* symbol) { return find_quietly(RTLD_NEXT, symbol); }

}  // namespace detshim
