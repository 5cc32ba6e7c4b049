#include "cli/binaries.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>

#include "base/declined.h"
#include "base/formatted.h"
#include "cli/commands.h"
#include "cli/scan_json.h"
#include "gpu_code/cubin.h"
#include "gpu_code/elf_sections.h"
#include "gpu_code/image.h"
#include "gpu_code/mapped_file.h"
#include "gpu_code/nvidias_libraries.h"
#include "gpu_code/ptx_scan.h"
#include "kernel_db/releases.h"
#include "rewrite/analysis/planner.h"
#include "rewrite/sass/patcher.h"

namespace detshim::cli {
namespace {

namespace fs = std::filesystem;

// The parts of a host ELF file that can hold GPU code. Fatbins are not only in .nv_fatbin.
std::vector<Bytes> data_sections(Bytes file) {
  const auto header = read_at<Elf64_Ehdr>(file, 0, "the ELF header");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_shoff == 0)
    return {file};
  std::vector<Bytes> sections;
  std::size_t total = 0;
  for (const Elf64_Shdr& section : elf_sections(file)) {
    if (section.sh_type != SHT_PROGBITS || (section.sh_flags & SHF_EXECINSTR)) continue;
    sections.push_back(slice(file, section.sh_offset, section.sh_size, "a section"));
    total += section.sh_size;
    if (total > file.size()) throw ScanError("it is corrupt: its sections overlap");
  }
  return sections;
}

// Code that reads fatbins holds their magic number too, so what follows it has to look like a part.
bool is_fatbin(Bytes bytes) {
  return bytes.size() >= 20 && bytes.starts_with(kFatbinMagic) && bytes.substr(17, 3) == Bytes("\0\1\1", 3);
}

void find_embedded(Bytes area, std::vector<Bytes>& images, std::set<std::string>& errors) {
  // Fatbins first, and then bare cubins in the gaps between them.
  const auto find_all = [&](Bytes within, Bytes magic, bool (*is_image)(Bytes), const auto& on_gap) {
    std::size_t gap = 0;
    for (std::size_t at = find_in(within, magic); at != Bytes::npos;
         at = find_in(within, magic, std::max(gap, at + 1))) {
      if (!is_image(within.substr(at))) continue;
      try {
        const Bytes image = images.emplace_back(image_at(within.substr(at)));
        on_gap(within.substr(gap, at - gap));
        gap = at + image.size();
      } catch (const ScanError& error) {
        errors.insert(error.what());
      }
    }
    on_gap(within.substr(gap));
  };
  find_all(area, kFatbinMagic, is_fatbin, [&](Bytes gap) { find_all(gap, ELFMAG, is_cubin, [](Bytes) {}); });
}

// Nothing if the file is of no known kind.
std::optional<std::vector<Bytes>> images_in(Bytes file, std::set<std::string>& errors) {
  if (is_cubin(file) || is_ptx(file)) return std::vector{file};
  std::vector<Bytes> areas{file};
  if (file.starts_with(ELFMAG)) {
    areas = data_sections(file);
  } else if (file.starts_with(kFatbinMagic)) {
    image_at(file);
  } else if (!file.starts_with("!<arch>\n")) {
    return std::nullopt;
  }
  std::vector<Bytes> images;
  for (const Bytes area : areas) find_embedded(area, images, errors);
  if (images.empty() && file.starts_with(kFatbinMagic)) images.push_back(file);
  return images;
}

// Runs `work` on the numbers below `count`, on a few threads. Each holds one unpacked image.
template <class Work>
void in_parallel(std::size_t count, const Work& work) {
  std::atomic<std::size_t> next{0};
  std::vector<std::jthread> threads(
      std::min<std::size_t>({std::max(std::thread::hardware_concurrency(), 1U), 8, count}));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    });
  }
}

ptx::Scope scope_of(const KernelInFile& kernel) {
  return kernel.match.signature ? ptx::Scope::vouched : ptx::Scope::unknown;
}

// Returns those that have no PTX.
std::vector<KernelInFile*> try_rewriting(Bytes image, std::optional<int> architecture,
                                         const std::vector<KernelInFile*>& kernels) {
  std::vector<KernelInFile*> without_ptx = kernels;
  for (const std::string& text : ptx_of(image, architecture)) {
    const ptx::Module module(text);
    for (KernelInFile* kernel : kernels) {
      if (const ptx::Item* item = module.find(kernel->symbol); item && item->body)
        std::erase(without_ptx, kernel);
      try {
        if (!ptx::plan_deferral(module, kernel->symbol, scope_of(*kernel)).changes.empty())
          kernel->is_rewritable = true;
      } catch (const Declined&) {
        continue;
      }
    }
  }
  return without_ptx;
}

void try_patching(Bytes image, int architecture, const std::vector<KernelInFile*>& kernels) {
  const std::string cubin = kernels.empty() ? "" : cubin_of(image, architecture);
  for (KernelInFile* kernel : kernels) {
    if (cubin.empty() || family_of(kernel->symbol).starts_with("nccl")) continue;
    try {
      const sass::Patcher patcher(cubin, kernel->symbol, scope_of(*kernel));
      // Some kernels are declined only when their code is written.
      kernel->is_rewritable = !patcher.plan().changes.empty() && !patcher.emit(false).tested.plain.empty();
    } catch (const Declined&) {
      continue;
    }
  }
}

void mark_other_releases(std::span<KernelInFile> kernels) {
  // Each answer takes a look through a folder.
  std::map<std::pair<std::string_view, const Signature*>, bool> known;
  for (KernelInFile& kernel : kernels) {
    if (!kernel.match.signature) continue;
    const auto [answer, is_new] = known.try_emplace({kernel.file, kernel.match.signature});
    if (is_new) answer->second = is_unlisted(*kernel.match.signature, kernel.file);
    kernel.is_of_other_release = answer->second;
    // As at run time: a float atomic may be a new one.
    if (answer->second && kernel.match.remedy == Remedy::pass && kernel.verdict == Verdict::nondeterministic)
      kernel.match = {};
  }
}

void scan_file(const Database& database, const std::string& path, bool must_be_code,
               std::optional<int> architecture, bool patches, std::vector<KernelInFile>& kernels,
               std::set<std::string>& errors) {
  const MappedFile file(path);
  if (must_be_code && is_saved_scan(file.bytes())) {
    for (KernelInFile& kernel : read_saved_scan(file.bytes())) {
      kernel.match = database.match(demangle(kernel.symbol), kernel.parameter_sizes);
      kernels.push_back(std::move(kernel));
    }
    return;
  }
  const auto images = images_in(file.bytes(), errors);
  if (!images && must_be_code)
    throw ScanError("it is not a library, an executable, an archive, a cubin, a fatbin, PTX or a saved scan");
  if (!images) return;
  std::mutex mutex;
  struct Builds {
    Finding finding;
    std::set<std::uint64_t> hashes;
  };
  std::map<std::string, std::map<std::vector<std::size_t>, Builds>, std::less<>> found;
  std::map<std::string, std::size_t> first_images;  // of the flagged kernels
  const auto for_each_image = [&](const auto& work) {
    in_parallel(images->size(), [&](std::size_t index) {
      try {
        work(index);
      } catch (const std::exception& error) {
        const std::scoped_lock lock(mutex);
        errors.insert(error.what());
      }
    });
  };
  for_each_image([&](std::size_t index) {
    const auto merge = [&](const ScannedKernel& kernel) {
      const std::uint64_t hash = Hash().add(kernel.code).value();
      const std::scoped_lock lock(mutex);
      if (kernel.finding.verdict != Verdict::clean) {
        std::size_t& image = first_images.try_emplace(std::string(kernel.symbol), index).first->second;
        image = std::min(image, index);
      }
      auto known = found.find(kernel.symbol);
      if (known == found.end()) known = found.try_emplace(std::string(kernel.symbol)).first;
      auto& [finding, hashes] = known->second[kernel.parameter_sizes];
      hashes.insert(hash);
      // The threads' order must not pick the reason.
      const bool sorts_first =
          finding.verdict == kernel.finding.verdict && std::strcmp(kernel.finding.reason, finding.reason) < 0;
      if (sorts_first) finding = kernel.finding;
      finding.worsen(kernel.finding);
    };
    scan_image((*images)[index], merge, architecture);
  });
  const std::size_t first = kernels.size();
  for (const auto& [symbol, layouts] : found) {
    for (const auto& [sizes, builds] : layouts) {
      kernels.push_back({path, symbol, sizes, builds.finding.verdict, builds.finding.reason,
                         std::reduce(builds.hashes.begin(), builds.hashes.end())});
    }
  }
  in_parallel(kernels.size() - first, [&](std::size_t index) {
    KernelInFile& kernel = kernels[first + index];
    kernel.match = database.match(demangle(kernel.symbol), kernel.parameter_sizes);
  });
  mark_other_releases(std::span(kernels).subspan(first));
  std::vector<std::vector<KernelInFile*>> left(images->size());
  for (KernelInFile& kernel : std::span(kernels).subspan(first)) {
    if (kernel.lacks_remedy() && kernel.match.remedy != Remedy::report)
      left[first_images.at(kernel.symbol)].push_back(&kernel);
  }
  std::vector<std::vector<KernelInFile*>> without_ptx(images->size());
  for_each_image([&](std::size_t index) {
    if (!left[index].empty()) without_ptx[index] = try_rewriting((*images)[index], architecture, left[index]);
  });
  // The search for a mark reads the whole file, so it comes last.
  if (!patches || !architecture || std::ranges::all_of(without_ptx, std::ranges::empty) ||
      is_nvidias_library(fs::path(path).filename().string()) || has_nvidias_mark(file.bytes()))
    return;
  for_each_image(
      [&](std::size_t index) { try_patching((*images)[index], *architecture, without_ptx[index]); });
}

// Links to folders are not followed, and a file with several names is listed once.
void list_folder(const fs::path& folder, std::set<fs::path>& seen, std::vector<std::string>& files,
                 Survey& result) {
  std::error_code error;
  const std::set<fs::directory_entry> entries(fs::directory_iterator(folder, error),
                                              fs::directory_iterator{});
  if (error) print_error(result.errors.emplace_back(formatted("{}: {}", folder.string(), error.message())));
  for (const fs::directory_entry& entry : entries) {
    if (entry.is_directory(error) && !entry.is_symlink(error)) list_folder(entry, seen, files, result);
    if (entry.is_regular_file(error) && seen.insert(fs::canonical(entry, error)).second)
      files.push_back(entry.path());
  }
}

}  // namespace

Survey survey(const Database& database, const std::vector<std::string>& paths,
              std::optional<int> architecture, bool patches) {
  Survey result;
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    std::error_code ignored;
    const bool is_folder = fs::is_directory(path, ignored);
    std::vector<std::string> files(is_folder ? 0 : 1, path);
    if (is_folder) list_folder(path, seen, files, result);
    for (const std::string& file : files) {
      std::set<std::string> errors;
      try {
        scan_file(database, file, !is_folder, architecture, patches, result.kernels, errors);
      } catch (const fs::filesystem_error& error) {
        errors.insert(error.code() == std::errc::not_supported ? "it is not a regular file"
                                                               : error.code().message());
      } catch (const ScanError& error) {
        errors.insert(error.what());
      }
      for (const std::string& error : errors)
        print_error(result.errors.emplace_back(formatted("{}: {}", file, error)));
    }
  }
  return result;
}

}  // namespace detshim::cli
