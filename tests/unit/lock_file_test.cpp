#include "formats/lock_file.h"

#include <boost/test/unit_test.hpp>
#include <regex>

#include "tests/support/process.h"

namespace detshim::test {
namespace {

std::string lock_1_after(const std::string& from, const std::string& to) {
  return std::regex_replace(read_file(DETSHIM_LOCK_1_FILE), std::regex(from), to);
}

std::string lock_error(const std::string& path) {
  try {
    LockFile::read(path);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(lock_files, TemporaryFolder)

BOOST_AUTO_TEST_CASE(format_1_opens_whole_and_keeps_its_hash) {
  const LockFile file = LockFile::read(DETSHIM_LOCK_1_FILE);
  BOOST_TEST(file.winners.size() == 4);
  BOOST_TEST(file.winners.at({"NVIDIA H200, 132 multiprocessors", "cudnn", "forward", 0xfedcba9876543210}) ==
             "engine=34,knob2=1");
  BOOST_TEST(file.text() == read_file(DETSHIM_LOCK_1_FILE));
  BOOST_TEST(file.hash() == "addfee006a4ce6ea");
}

BOOST_AUTO_TEST_CASE(an_edited_file_reads_as_the_clean_one) {
  const std::string clean = read_file(DETSHIM_LOCK_1_FILE);
  for (const std::string& text :
       {"\xef\xbb\xbf" + lock_1_after("\n", "\r\n"), lock_1_after("\n", "  # why\n\n\t"), clean + clean,
        lock_1_after(" (?=add_rows)", " \t "), lock_1_after("abcdef", "ABCDEF"),
        clean.substr(0, clean.size() - 1)}) {
    BOOST_TEST(LockFile::read(write("lock", text)).text() == clean);
  }
}

BOOST_AUTO_TEST_CASE(damage_is_named_with_its_line) {
  for (const auto& [from, to, error] : std::vector<std::array<const char*, 3>>{
           {"lock 1", "lock 2", "lock:1: it has format 2"},
           {"detshim-lock 1", "", "lock:3: a lock file starts with"},
           {"\\[NVIDIA A.*", "", "lock:4: a GPU's name"},
           {"132 multiprocessors\\]", "132", "lock:6: the GPU's name lacks"},
           {" engine=.*", "", "lock:8: expected a tuner"},
           {"fedcba98", "fedcba9", "lock:8: the key is not"},
           {"engine=34", "exec('x')", "lock:8: a word may have"},
           {"cudnn", "<<<<<<< HEAD\ncudnn", "lock:8: it has a merge conflict"},
           {"\\[NVIDIA H.*", "", "lock:9: an earlier line has another winner"},
           {"[^]", "", "lock:1: it is empty"}}) {
    CHECK_HAS(lock_error(write("lock", lock_1_after(from, to))), error);
  }
  CHECK_HAS(lock_error(path() + "/none"), "No such file");
  CHECK_HAS(lock_error(path()), "Is a directory");
  std::filesystem::resize_file(write("huge", ""), kMostLockBytes + 1);
  CHECK_HAS(lock_error(path() + "/huge"), "over the limit of 64 MiB");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
