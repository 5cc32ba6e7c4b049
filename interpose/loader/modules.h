// The shared objects that are loaded in this process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace detshim {

struct Module {
  std::string path;  // empty for the program itself
  std::uintptr_t begin = UINTPTR_MAX;
  std::uintptr_t end = 0;
  bool defines_versions = false;
  std::vector<std::string_view> constants{};  // its read-only segments, those without code first
  std::vector<std::string_view> variables{};  // its writable ones, as far as they come from the file
  std::string_view relocated{};               // the part of those that the loader then makes read-only

  [[nodiscard]] bool contains(const void* address) const {
    const auto at = reinterpret_cast<std::uintptr_t>(address);
    return at >= begin && at < end;
  }
  [[nodiscard]] std::string_view file_name() const {
    return std::string_view(path).substr(path.rfind('/') + 1);
  }

  // From `address` to the end of its read-only segment; empty if it is in none.
  [[nodiscard]] std::string_view constants_from(const char* address) const;

  // Searches the module and then its dependencies. Never returns one of detshim's exports.
  [[nodiscard]] void* find(const char* symbol) const;
};

std::vector<Module> loaded_modules();
std::optional<Module> module_at(const void* address);

// Whether a module's path has `part` in it. For destructors, during which nothing is unloaded. It takes no
// lock, because a forked child can inherit the loader's lock from a thread that it does not have.
bool is_loaded_at_exit(const char* part) noexcept;

// How many modules have been unloaded so far.
std::uint64_t modules_unloaded() noexcept;

bool is_in_detshim(const void* address);

// Whether `address` is in a read-only part of a module.
bool is_constant(const void* address);

// The return addresses on this thread's stack, innermost first.
std::vector<const void*> stack_frames(std::size_t most);

// The modules on this thread's stack, innermost first, without detshim and CUDA's driver and runtime.
std::vector<Module> calling_modules();

// The definition that follows detshim's in the global search order, or null.
void* next_definition(const char* symbol);

}  // namespace detshim
