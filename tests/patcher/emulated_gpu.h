// Launches a kernel in the emulator, as it is or patched, and does the flush kernel's work afterwards.
#pragma once

#include <boost/test/unit_test.hpp>

#include "base/declined.h"
#include "base/element.h"
#include "rewrite/accumulate/exact_sum.h"
#include "rewrite/launch/shared_layout.h"
#include "rewrite/launch/windows.h"
#include "rewrite/sass/patcher.h"
#include "runtime/meter.h"
#include "tests/patcher/emulator.h"

namespace detshim::test {

enum class Form : std::uint8_t { original, tested, untested, metered, spilling };

struct Subject {
  // Throws Declined.
  Subject(std::string_view cubin, const std::string& kernel)
      : patcher(cubin, kernel, ptx::Scope::unknown),
        emitted(patcher.emit(true)),
        cramped(in_fewest_registers(patcher)),
        static_bytes(static_bytes_of(Cubin(cubin), kernel)) {
    forms.emplace_back(cubin, kernel);
    const std::string& untested =
        emitted.untested.plain.empty() ? emitted.tested.plain : emitted.untested.plain;
    for (const std::string* patched :
         {&emitted.tested.plain, &untested, &emitted.metered, &cramped.tested.plain})
      forms.emplace_back(*patched, emitted.name);
  }

  static std::size_t static_bytes_of(const Cubin& cubin, const std::string& kernel) {
    const auto section = std::ranges::find(cubin.sections, ".nv.shared." + kernel,
                                           [&](const auto& one) { return cubin.name(one); });
    return section == cubin.sections.end() ? 0 : section->sh_size - tested_generation().shared_start;
  }

  static rewriter::Emitted in_fewest_registers(const sass::Patcher& patcher) {
    for (int most = 20;; most += 4) {
      try {
        return patcher.emit(false, most);
      } catch (const Declined&) {
        if (most > sass::kZeroRegister) throw;
      }
    }
  }

  static void list(const std::vector<Subject*>& subjects) {
    std::vector<Bytes> kernels;
    for (const Subject* subject : subjects) {
      for (const sass::KernelCubin& form : subject->forms) kernels.push_back(form.code);
    }
    std::vector<Listing> all = disassemble(kernels);
    auto next = all.begin();
    for (Subject* subject : subjects) {
      for (Listing& listing : subject->listings) listing = std::move(*next++);
    }
  }

  const sass::Patcher patcher;
  const rewriter::Emitted emitted, cramped;
  const std::size_t static_bytes;        // of shared memory
  std::vector<sass::KernelCubin> forms;  // these two by Form
  std::array<Listing, 5> listings;
};

class EmulatedGpu {
 public:
  using Address = rewriter::Word;
  static constexpr unsigned kKernelNumber = 7;

  EmulatedGpu() {
    job_.set_size(3);
    job_.kernel = kKernelNumber;
    job_.launch_id = Address{0x1235} << rewriter::kLaunchIdShift;
    job_.tags = std::bit_cast<Address*>(tags_);
    job_.cells = std::bit_cast<Address*>(cells_);
    job_.failures = std::bit_cast<unsigned*>(failures_);
  }

  // Rounded to `type`.
  Address upload(DType type, const std::vector<double>& values) {
    const Address array = allocate(values.size() * size_of(type));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Address at = array + i * size_of(type);
      if (type == DType::i32) memory(at, 0) = static_cast<int>(values[i]);
      if (is_real(type))
        with_real(type, [&]<class T>(T zero) { memory(at, zero) = static_cast<T>(values[i]); });
    }
    return array;
  }

  std::vector<double> download(DType type, Address array, std::size_t count) {
    std::vector<double> values(count);
    for (std::size_t i = 0; i < count; ++i)
      values[i] = with_real(
          type, [&]<class T>(T zero) -> double { return widen(memory(array + i * sizeof(T), zero)); });
    return values;
  }

  Address allocate(std::size_t bytes) {
    const Address begin = memory.allocate(bytes);
    return allocations_.emplace_back(rewriter::Span{begin, begin + bytes}).begin;
  }

  // All that was allocated.
  std::string contents() {
    const std::size_t bytes = allocations_.back().end - allocations_.front().begin;
    return {memory.at(allocations_.front().begin, bytes), bytes};
  }

  // As if other launches held each slot for which `is_taken`.
  void occupy(const std::function<bool(unsigned)>& is_taken) {
    for (unsigned slot = 0; slot < kSlots; ++slot)
      memory(tags_ + 8 * job_.tag_index(slot), Address{}) = is_taken(slot) ? kOthersTag : 0;
  }

  // `arguments` are cut to the sizes of the parameters. Throws Declined.
  void launch(const Subject& subject, Form form, const std::vector<Address>& arguments, unsigned seed) {
    const sass::KernelCubin& cubin = subject.forms[static_cast<int>(form)];
    Emulation emulation{
        subject.listings[static_cast<int>(form)], subject.listings[0], cubin.registers, blocks, threads, ""};
    const auto put = [&](std::size_t parameter, const void* value) {
      emulation.parameters.resize(cubin.parameters.at(parameter).offset);
      emulation.parameters.append(static_cast<const char*>(value), cubin.parameters[parameter].size);
    };
    for (std::size_t i = 0; i < arguments.size(); ++i) put(i, &arguments[i]);
    const ptx::Deferral& plan = subject.patcher.plan();
    rewriter::SharedLayout shared{{}, dynamic_bytes};
    if (form != Form::original && !plan.shared.empty())
      shared = rewriter::SharedLayout::of_patch(plan.shared[0].type, subject.static_bytes, dynamic_bytes);
    emulation.shared_bytes = tested_generation().shared_start + subject.static_bytes + shared.dynamic_bytes;
    if (form == Form::original) {
      emulation.addresses.assign(reinterpret_cast<const char*>(&variable.begin), sizeof(Address));
    } else {
      const std::vector<Address> extra = extra_for(plan, arguments, shared.words);
      BOOST_REQUIRE(extra.size() * sizeof(Address) == cubin.parameters.back().size);
      put(arguments.size(), extra.data());
    }
    emulation.run(memory, seed);
    flush(subject.emitted.vector_log2);
  }

  std::set<rewriter::Failure> failures() {
    std::set<rewriter::Failure> all;
    for (int why = 0; why < rewriter::kFailures; ++why) {
      if (memory(failures_ + 4 * why, 0U) == kKernelNumber) all.insert(static_cast<rewriter::Failure>(why));
    }
    return all;
  }

  GlobalMemory memory;
  unsigned blocks = 2;
  unsigned threads = 64;
  std::size_t dynamic_bytes = 2048;  // of shared memory
  int busy_pages = 0;                // that launches have had
  rewriter::Span variable{0, 0};
  Meter meter{};
  bool is_one_allocation = false;

 private:
  static constexpr unsigned kSlots = rewriter::kWays << 3;
  static constexpr Address kOthersTag = Address{1} << rewriter::kLaunchIdShift;

  [[nodiscard]] std::vector<Address> extra_for(const ptx::Deferral& plan,
                                               const std::vector<Address>& arguments,
                                               const std::vector<Address>& shared) const {
    const auto start = std::bit_cast<std::array<Address, sizeof(rewriter::Extra) / sizeof(Address)>>(
        rewriter::Extra{job_, std::bit_cast<rewriter::Grouping>(meter), 0, 0, 0});
    std::vector<Address> extra(start.begin(), start.end());
    extra.insert(extra.end(), shared.begin(), shared.end());
    extra.resize(extra.size() + plan.variables.size(), variable.begin);
    std::vector<const void*> parameters;
    parameters.reserve(arguments.size());
    for (const Address& argument : arguments) parameters.push_back(&argument);
    const auto allocation_at = [this](Address address) -> std::optional<rewriter::Span> {
      if (is_one_allocation) return rewriter::Span{allocations_.front().begin, allocations_.back().end};
      const auto found =
          std::ranges::find_if(allocations_, [address](auto one) { return one.contains(address); });
      return found == allocations_.end() ? std::nullopt : std::optional(*found);
    };
    for (const rewriter::Range range :
         rewriter::Windows(plan).ranges_in({parameters, {&variable, 1}, allocation_at}).each)
      extra.push_back(std::bit_cast<Address>(range));
    return extra;
  }

  void flush(unsigned vector_log2) {
    using namespace rewriter;
    std::map<std::pair<Address, DType>, ExactSum<kWays>> sums;
    for (unsigned slot = 0; slot < kSlots; ++slot) {
      Address& tag = memory(tags_ + 8 * job_.tag_index(slot), Address{});
      if (tag == 0 || tag == kOthersTag) continue;
      busy_pages += (tag & kBusy) != 0 ? 1 : 0;
      tag &= ~kBusy;
      const auto type = static_cast<DType>(tag >> kKindShift & 7);
      const Address page = (tag & ((Address{1} << kKindShift) - 1)) * kPageCells * size_of(type);
      BOOST_REQUIRE(tag == job_.tag_of(page, static_cast<PageKind>(type)));
      BOOST_REQUIRE((job_.first_slot(tag) & job_.set_mask) == (slot & job_.set_mask));
      for (unsigned element = 0; element < kPageCells; ++element) {
        double& cell = memory(cells_ + 8 * (slot * kPageCells + cell_of(element, vector_log2)), 0.0);
        if (cell != 0) sums[{page + element * size_of(type), type}].add(std::exchange(cell, 0));
      }
      tag = 0;
    }
    for (const auto& sum : sums) {
      with_real(sum.first.second, [&]<class T>(T zero) {
        T& out = memory(sum.first.first, zero);
        out = static_cast<T>(widen(out) + rounded_to<T>(sum.second.rounded()));
      });
    }
  }

  Address failures_ = memory.allocate(sizeof(unsigned) * rewriter::kFailures);
  Address tags_ = memory.allocate(sizeof(Address) * kSlots);
  Address cells_ = memory.allocate(sizeof(Address) * kSlots * rewriter::kPageCells);
  rewriter::Job job_{};
  std::vector<rewriter::Span> allocations_;
};

}  // namespace detshim::test
