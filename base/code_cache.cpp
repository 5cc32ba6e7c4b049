#include "base/code_cache.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>
#include <vector>

#include "base/formatted.h"
#include "base/hash.h"
#include "base/replace_file.h"

namespace detshim {
namespace {

// Far longer than a write takes, or than the clocks of a cluster's nodes differ.
constexpr std::time_t kDraftSeconds = 3600;

// The folder may be one that holds the user's other files too.
bool is_draft(const std::string& name) { return fnmatch(".draft-??????", name.c_str(), 0) == 0; }
bool is_entry(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == 16 && name.substr(16) == ".code";
}

bool is_trusted(const struct stat& file) {
  return S_ISREG(file.st_mode) && (file.st_uid == geteuid() || file.st_uid == 0) &&
         (file.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// Empty if it cannot be read or trusted. The open file is checked, because a name can change hands.
std::string read_trusted(const std::string& path, std::int64_t limit) {
  // Opening a pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return "";
  std::string content;
  if (struct stat status{}; fstat(file, &status) == 0 && is_trusted(status) && status.st_size <= limit) {
    content.resize(status.st_size);
    content.resize(std::max<ssize_t>(read(file, content.data(), content.size()), 0));
    // Most file systems do not keep the time of access current by themselves.
    const std::array<timespec, 2> times{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
    futimens(file, times.data());
  }
  close(file);
  return content;
}

// A crash can leave a file with its name and without all of its blocks.
std::string heading(std::string_view key, std::string_view code) {
  return formatted("detshim code {:016x} {:016x}\n", key.size(), Hash().add(code).value());
}

}  // namespace

std::string CodeCache::path_of(std::string_view key) const {
  return formatted("{}/{:016x}.code", folder_, Hash().add(key).value());
}

std::optional<std::string> CodeCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string content = read_trusted(path_of(key), limit_);
  const std::string_view file = content;
  const std::size_t start = heading(key, "").size() + key.size();
  if (file.size() <= start) return std::nullopt;
  const std::string_view code = file.substr(start);
  return file.starts_with(heading(key, code).append(key)) ? std::optional<std::string>(code) : std::nullopt;
}

void CodeCache::keep(std::string_view key, std::string_view code) const {
  const std::string content = heading(key, code).append(key).append(code);
  if (folder_.empty() || std::ssize(content) > limit_) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  try {
    replace_file(path_of(key), content, ".draft-", S_IRUSR | S_IWUSR);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the next job compiles it again
  }
  tidy();
}

void CodeCache::tidy() const {
  struct Entry {
    std::pair<std::time_t, long> used;
    std::int64_t bytes;
    std::filesystem::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator each(folder_, error); !error && each != end(each);
       each.increment(error)) {
    const std::string name = each->path().filename();
    struct stat file{};
    if (!(is_draft(name) || is_entry(name)) || lstat(each->path().c_str(), &file) != 0 ||
        file.st_uid != geteuid())
      continue;
    if (is_entry(name)) {
      entries.push_back({{file.st_atim.tv_sec, file.st_atim.tv_nsec}, file.st_size, each->path()});
    } else if (file.st_mtime + kDraftSeconds < std::time(nullptr)) {
      unlink(each->path().c_str());
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::int64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > limit_) unlink(entry.path.c_str());
  }
}

}  // namespace detshim
