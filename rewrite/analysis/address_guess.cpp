#include "rewrite/analysis/address_guess.h"

#include <cstring>

namespace detshim::ptx {

AddressGuess::AddressGuess(const Deferral& plan) : start_(kFirstName + plan.code.spellings.size()) {
  const std::vector<Variable> parameters = plan.kernel.parameters();
  for (int index = 0; index < std::ssize(plan.code.lines); ++index) {
    const Line& line = plan.code.lines[index];
    if (plan.changes.contains(index) && plan.changes.at(index).is_update()) {
      address_ = place_of(line.input(0));
      return;
    }
    if (!line.writes().empty()) follow(line, parameters);
  }
}

std::size_t AddressGuess::place_of(const Operand& operand) {
  if (operand.text == "%tid.x") return kThread;
  if (operand.text == "%ctaid.x") return kBlock;
  if (operand.text == "%ntid.x") return kBlockThreads;
  if (!operand.names.empty()) return kFirstName + operand.names[0];
  start_.push_back(std::strtoull(std::string(operand.text).c_str(), nullptr, 0));
  return start_.size() - 1;
}

// Any other instruction is taken for a sum, which at least varies when an input does.
void AddressGuess::follow(const Line& line, const std::vector<Variable>& parameters) {
  static constexpr std::pair<Text, Op> kOps[] = {
      {"sub", Op::subtract},  {"mul", Op::multiply}, {"mad", Op::multiply}, {"div", Op::divide},
      {"rem", Op::remainder}, {"shl", Op::left},     {"shr", Op::right},    {"bfe", Op::field},
      {"and", Op::both},      {"or", Op::either},    {"ld", Op::load}};
  const Mnemonic name = line.mnemonic();
  Step step{Op::sum, 0, {kZero, kZero, kZero}};
  for (const auto& [base, op] : kOps) step.op = name.is(base) ? op : step.op;
  if (step.op == Op::multiply && name.has("hi")) step.op = Op::multiply_high;
  for (std::size_t i = 0; i < std::min(line.inputs().size(), step.inputs.size()); ++i)
    step.inputs[i] = place_of(line.input(i));
  const Operand* address = line.address();
  const auto parameter = address && !address->words.empty()
                             ? std::ranges::find(parameters, address->words[0], &Variable::name)
                             : parameters.end();
  const std::size_t bytes = line.bytes() / line.writes().size();
  std::size_t offset = address ? address->offset : 0;
  for (const Name result : line.writes()) {
    step.result = kFirstName + result;
    const bool is_parameter = parameter != parameters.end() && bytes <= sizeof(std::uint64_t) &&
                              offset < parameter->bytes && offset + bytes <= parameter->bytes;
    steps_.push_back(is_parameter
                         ? Step{Op::parameter,
                                step.result,
                                {static_cast<std::size_t>(parameter - parameters.begin()), offset, bytes}}
                         : step);
    offset += bytes;
  }
}

std::uint32_t AddressGuess::address_of(std::vector<std::uint64_t>& values,
                                       std::span<const void* const> parameters) const {
  for (const auto& [op, place, inputs] : steps_) {
    std::uint64_t& result = values[place];
    if (op == Op::parameter) {
      result = 0;
      std::memcpy(&result, static_cast<const char*>(parameters[inputs[0]]) + inputs[1], inputs[2]);
      continue;
    }
    const std::uint64_t a = values[inputs[0]];
    const std::uint64_t b = values[inputs[1]];
    const std::uint64_t c = values[inputs[2]];
    switch (op) {
      case Op::subtract: result = a - b; break;
      case Op::multiply: result = a * b + c; break;
      case Op::multiply_high: result = (a * static_cast<std::uint32_t>(b) >> 32) + c; break;
      case Op::divide: result = b == 0 ? a : a / b; break;
      case Op::remainder: result = b == 0 ? a : a % b; break;
      case Op::left: result = a << b % 64; break;
      case Op::right: result = a >> b % 64; break;
      case Op::field: result = a >> b % 64 & ((std::uint64_t{1} << c % 64) - 1); break;
      case Op::both: result = a & b; break;
      case Op::either: result = a | b; break;
      case Op::load: result = static_cast<std::uint32_t>(a * 0x9e3779b1) >> 12; break;
      default: result = a + b + c;
    }
  }
  return static_cast<std::uint32_t>(values[address_]);
}

unsigned AddressGuess::threads_in_stretch(std::span<const void* const> parameters,
                                          unsigned block_threads) const {
  constexpr unsigned kLanes = 32;
  constexpr unsigned kLeastLanes = 12;
  constexpr unsigned kRuns = 4;
  constexpr unsigned kLongestRow = 4096;
  constexpr unsigned kLongestStretch = 2048;
  std::vector<std::uint64_t> values;
  const auto address_for = [&](unsigned thread) {
    values = start_;
    values[kThread] = thread % block_threads;
    values[kBlock] = thread / block_threads;
    values[kBlockThreads] = block_threads;
    return address_of(values, parameters);
  };
  const auto are_stretches = [&](unsigned threads) {
    for (unsigned first = 0; first < kRuns * threads; first += threads) {
      const std::uint32_t length = address_for(first + threads - 1) - address_for(first);
      if (length == 0 || length >= kLongestStretch) return false;
    }
    return true;
  };
  // The first row ends where the addresses stop rising evenly.
  const std::uint32_t start = address_for(0);
  const std::uint32_t step = address_for(1) - start;
  unsigned last = 0;
  for (unsigned leap = kLongestRow / 2; leap > 0; leap /= 2) {
    if (address_for(last + leap) - start == (last + leap) * step) last += leap;
  }
  unsigned threads = kLanes;
  while ((last + 1) % threads != 0) --threads;
  if (threads >= kLeastLanes && are_stretches(threads)) return threads;
  return are_stretches(kLanes) ? kLanes : 0;
}

}  // namespace detshim::ptx
