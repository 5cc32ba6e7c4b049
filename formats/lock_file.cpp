#include "formats/lock_file.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "base/formatted.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/setting_values.h"

namespace detshim {
namespace {

constexpr std::string_view kLockTitle = "detshim-lock";
constexpr std::size_t kLongestLockWord = 1024;

bool suits_lock_word(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         std::string_view("_=,.+-").find(c) != std::string_view::npos;
}

class LockReader {
 public:
  explicit LockReader(LockFile::Kind kind) : kind_(kind) {}

  // Throws std::invalid_argument.
  void take(std::string_view line) {
    line = trimmed(line.substr(0, line.find('#')));
    if (line.empty()) return;
    const std::vector<std::string> words = split(line, " \t");
    if (line.starts_with("<<<<<<<"))
      throw std::invalid_argument("it has a merge conflict; keep one side's lines");
    if (words[0] == kLockTitle && words.size() == 2) {
      if (words[1] != std::to_string(kLockFormat)) {
        throw std::invalid_argument(formatted("it has format {}, and this detshim reads format {}",
                                              lock_word(words[1]), kLockFormat));
      }
      has_title = true;
    } else if (!has_title) {
      throw std::invalid_argument(formatted("a lock file starts with '{} {}'", kLockTitle, kLockFormat));
    } else if (line.starts_with('[')) {
      if (!line.ends_with(']')) throw std::invalid_argument("the GPU's name lacks its ']'");
      gpu_ = trimmed(line.substr(1, line.size() - 2));
    } else {
      take_choice(words);
    }
  }

  LockFile file;
  bool has_title = false;

 private:
  void take_choice(const std::vector<std::string>& words) {
    if (words.size() != 4) throw std::invalid_argument("expected a tuner, a name, a key and a winner");
    if (gpu_.empty()) throw std::invalid_argument("a GPU's name in brackets must come first");
    if (!std::ranges::equal(words, words, {}, {}, lock_word)) {
      throw std::invalid_argument(
          formatted("a word may have up to {} letters, digits and the signs _=,.+-", kLongestLockWord));
    }
    LockedChoice choice{gpu_, words[0], words[1]};
    const char* const end = words[2].data() + words[2].size();
    if (words[2].size() != 16 || std::from_chars(words[2].data(), end, choice.key, 16).ptr != end)
      throw std::invalid_argument("the key is not 16 hexadecimal digits");
    std::string& winner = file.winners[choice];
    if (kind_ == LockFile::Kind::lock && !winner.empty() && winner != words[3])
      throw std::invalid_argument("an earlier line has another winner for this choice; keep one");
    winner = words[3];
  }

  LockFile::Kind kind_;
  std::string gpu_;
};

}  // namespace

std::string lock_word(std::string_view text) {
  std::string word(text.empty() ? "_" : text.substr(0, kLongestLockWord));
  std::ranges::replace_if(word, std::not_fn(suits_lock_word), '_');
  return word;
}

LockFile LockFile::read(const std::string& path, Kind kind) {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path, error);
  if (!error && bytes > kMostLockBytes)
    throw std::runtime_error(formatted("{} is over the limit of {} MiB", path, kMostLockBytes >> 20));
  std::ifstream lines;
  if (!error) lines.open(path);
  if (!error && !lines) error = {errno, std::generic_category()};
  if (error) throw std::runtime_error(formatted("{} cannot be read: {}", path, error.message()));
  LockReader reader(kind);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    // Its process was killed as it wrote.
    if (kind == Kind::journal && lines.eof()) break;
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    try {
      reader.take(
          std::string_view(line).substr(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
    } catch (const std::invalid_argument& fault) {
      throw std::runtime_error(formatted("{}:{}: {}", path, number, fault.what()));
    }
  }
  if (!reader.has_title && kind == Kind::lock) throw std::runtime_error(formatted("{}:1: it is empty", path));
  return std::move(reader.file);
}

std::string LockFile::text() const {
  std::string all = formatted("{} {}\n", kLockTitle, kLockFormat);
  std::string_view gpu;
  for (const auto& [choice, winner] : winners) {
    if (choice.gpu != gpu) all += formatted("\n[{}]\n", choice.gpu);
    gpu = choice.gpu;
    all += formatted("{} {} {:016x} {}\n", choice.tuner, choice.name, choice.key, winner);
  }
  return all;
}

std::string LockFile::hash() const { return formatted("{:016x}", Hash().add(text()).value()); }

}  // namespace detshim
