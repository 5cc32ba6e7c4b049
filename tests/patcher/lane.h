// What one instruction does in one thread.
#pragma once

#include <array>
#include <bitset>

#include "tests/patcher/listing.h"

namespace detshim::test {

using RegisterSet = std::bitset<sass::kRegisters>;

// All of this throws std::runtime_error for a fault.
class GlobalMemory {
 public:
  // Its addresses carry into their high halves.
  static constexpr std::uint64_t kStart = 0x7f42'ffff'f000;

  std::uint64_t allocate(std::size_t bytes);
  char* at(std::uint64_t address, std::size_t bytes);

  template <class T>
  T& operator()(std::uint64_t address, T) {
    return *reinterpret_cast<T*>(at(address, sizeof(T)));
  }

  std::uint32_t cycles_for_add = 1;

 private:
  std::string bytes_;
};

// Each thread has its own copy of the uniform registers.
struct Lane {
  static constexpr std::uint32_t kDescriptor = 0xde5c;
  static constexpr std::uint32_t kStackBytes = 256;

  // Anything but a branch, a barrier and what involves other lanes.
  void run(const Listed& instruction);

  std::uint32_t read(int in_register);
  void write(int in_register, std::uint32_t value);
  [[nodiscard]] std::uint32_t in_bank(const Token& token, int word) const;
  std::uint32_t integer(const Token& token);
  bool holds(const Token& predicate);
  void put(const Token& token, std::uint64_t value, int words = 1);

  GlobalMemory* global;
  std::string* shared;
  const std::array<std::string, 5>* banks;
  std::uint32_t thread;
  std::uint32_t block;
  std::uint32_t clock = 0;
  std::array<std::uint32_t, sass::kRegisters> registers{};
  std::array<char, kStackBytes> local{};
  RegisterSet reads{};  // since they were last cleared
  RegisterSet writes{};
};

}  // namespace detshim::test
