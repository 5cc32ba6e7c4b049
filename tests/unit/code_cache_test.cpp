// What the cache of rewritten kernels trusts, and what it removes.
#include "base/code_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <boost/test/unit_test.hpp>

#include "base/replace_file.h"
#include "tests/support/process.h"

namespace detshim::test {
namespace {

namespace fs = std::filesystem;

const std::string kCode(1000, 'c');
constexpr uid_t kOtherUser = 12345;

// It has room for two entries.
struct SmallCache : TemporaryFolder {
  CodeCache cache{path(), 2500};

  // Returns the new file's path.
  std::string keep(const std::string& key) const {  // NOLINT(*-use-nodiscard)
    cache.keep(key, kCode);
    for (const fs::path& file : fs::directory_iterator(path())) {
      if (read_file(file).ends_with(key + kCode)) return file;
    }
    throw std::runtime_error("it was not kept");
  }
};

void age(const std::string& path, int hours) {
  const timespec then{std::time(nullptr) - 3600L * hours, 0};
  BOOST_TEST_REQUIRE(utimensat(AT_FDCWD, path.c_str(), std::array{then, then}.data(), 0) == 0);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(code_cache, SmallCache)

BOOST_AUTO_TEST_CASE(a_file_that_others_can_write_is_a_miss_until_it_is_replaced) {
  const std::string file = keep("key");
  for (const auto& [mode, is_found] : {std::pair(0644, true), {0664, false}, {0646, false}}) {
    chmod(file.c_str(), mode);
    BOOST_TEST(cache.find("key").has_value() == is_found);
  }
  keep("key");
  BOOST_TEST((cache.find("key") == kCode));
}

BOOST_AUTO_TEST_CASE(a_link_or_a_pipe_is_a_miss) {
  const std::string file = keep("key");
  fs::rename(file, path() + "/moved");
  fs::create_symlink("moved", file);
  BOOST_TEST(!cache.find("key"));
  fs::remove(file);
  BOOST_TEST_REQUIRE(mkfifo(file.c_str(), 0600) == 0);
  BOOST_TEST(!cache.find("key"));
}

BOOST_AUTO_TEST_CASE(another_users_file_is_neither_loaded_nor_removed_and_roots_is_loaded,
                     *boost::unit_test::precondition([](auto) { return geteuid() == 0; })) {
  const std::string theirs = keep("theirs");
  BOOST_TEST_REQUIRE(chown(theirs.c_str(), kOtherUser, 0) == 0);
  age(theirs, 100);
  BOOST_TEST(!cache.find("theirs"));
  keep("second");
  chmod(keep("root's").c_str(), 0644);
  chmod(path().c_str(), 0755);
  BOOST_TEST_REQUIRE(seteuid(kOtherUser) == 0);
  const bool finds_both = cache.find("theirs") == kCode && cache.find("root's") == kCode;
  BOOST_TEST_REQUIRE(seteuid(0) == 0);
  BOOST_TEST(finds_both);
}

BOOST_AUTO_TEST_CASE(the_entry_that_was_used_longest_ago_makes_room) {
  age(keep("oldest"), 3);
  age(keep("older"), 2);
  BOOST_TEST((cache.find("oldest") == kCode));
  keep("new");
  BOOST_TEST((cache.find("oldest") == kCode && !cache.find("older") && cache.find("new") == kCode));
  cache.keep("huge", std::string(2500, 'c'));
  BOOST_TEST((!cache.find("huge") && cache.find("oldest") == kCode && cache.find("new") == kCode));
}

BOOST_AUTO_TEST_CASE(only_stale_drafts_are_removed_and_no_file_of_the_users) {
  const std::string large(5000, 'x');
  for (const char* name : {".draft-abc123", ".draft-of-my-thesis", "notes.code", "0123456789abcdef.txt"})
    age(write(name, large), 2);
  write(".draft-def456", large);
  keep("key");
  BOOST_TEST(!fs::exists(path() + "/.draft-abc123"));
  for (const char* name : {".draft-def456", ".draft-of-my-thesis", "notes.code", "0123456789abcdef.txt"})
    BOOST_TEST(read(name) == large, name);
}

BOOST_AUTO_TEST_CASE(an_entry_is_private_whatever_the_umask) {
  const mode_t usual = umask(0);
  const fs::perms permissions = fs::status(keep("key")).permissions();
  umask(usual);
  BOOST_TEST((permissions == fs::perms{0600}));
}

BOOST_AUTO_TEST_CASE(a_held_file_follows_the_umask_and_is_locked_through_each_replacement) {
  const std::string file = path() + "/report";
  const mode_t usual = umask(027);
  int held = -1;
  for (const char* content : {"first", "second"}) {
    replace_file(file, content, ".report.", 0666, &held);
    const int other = open(file.c_str(), O_RDONLY);
    BOOST_TEST((read("report") == content && flock(other, LOCK_EX | LOCK_NB) != 0));
    close(other);
  }
  close(held);
  umask(usual);
  BOOST_TEST((fs::status(file).permissions() == fs::perms{0640}));
}

BOOST_AUTO_TEST_CASE(a_failed_replacement_leaves_no_draft) {
  fs::create_directory(path() + "/folder");
  BOOST_CHECK_THROW(replace_file(path() + "/folder", "text", ".draft-", 0600), std::system_error);
  BOOST_TEST(std::distance(fs::directory_iterator(path()), {}) == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
