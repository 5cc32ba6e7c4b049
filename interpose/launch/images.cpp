#include "interpose/launch/images.h"

#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/formatted.h"
#include "base/handle_cache.h"
#include "base/lasting.h"
#include "base/names.h"
#include "formats/settings.h"
#include "gpu_code/image.h"
#include "interpose/launch/observers.h"
#include "interpose/launch/registered_fatbins.h"
#include "interpose/launch/xla_kernels.h"
#include "interpose/loader/modules.h"
#include "interpose/report/log.h"
#include "interpose/report/report_file.h"
#include "runtime/driver.h"

namespace detshim {
namespace {

constexpr char kImageNotFound[] = "its image could not be found";

// What one architecture would run of some images.
class Scan : public std::enable_shared_from_this<Scan> {
 public:
  Scan(std::span<const Bytes> images, int architecture, bool is_constant)
      : architecture_(architecture), is_constant_(is_constant) {
    for (const Bytes image : images) {
      try {
        add(image);
      } catch (const ScanError& error) {
        failure_ = error.what();
      }
    }
  }

  Examination look_up(const std::string& symbol, Examination result) const {
    if (!failure_.empty()) result.failure = "its image could not be read: " + failure_;
    const auto found = kernels_.find(symbol);
    if (found == kernels_.end()) return result;
    const auto self = shared_from_this();
    const Known& known = found->second;
    result.beside = [self, result](const std::string& other) { return self->look_up(other, result); };
    result.finding = known.finding;
    result.is_from_library = is_constant_;
    if (const auto own = variables_.find(known.image.data()); own != variables_.end())
      result.variables = own->second;
    result.ptx = [self, &known] { return self->ptx_for(known); };
    result.cubin = [self, &known] { return self->cubin_for(known); };
    result.flagged = [self, &known] { return self->flagged_in(known.image); };
    return result;
  }

 private:
  struct Known {
    Finding finding;
    Bytes image;
    bool has_namesakes = false;  // in other images, so that it is not known which one runs
  };

  void add(Bytes image) {
    // An image that fails half way must leave no kernel looking clean.
    std::vector<std::pair<std::string, Finding>> found;
    scan_image(
        image_at(image),
        [&found](const ScannedKernel& kernel) { found.emplace_back(kernel.symbol, kernel.finding); },
        architecture_);
    const auto may_be_rewritten = [](const auto& kernel) {
      return kernel.second.verdict != Verdict::clean || is_xla_scatter(kernel.first);
    };
    if (!is_constant_ && std::ranges::any_of(found, may_be_rewritten)) {
      kept_ptx_ = ptx_of(image_at(image), architecture_);
      if (!settings().disables(kPatching)) kept_cubin_ = cubin_of(image_at(image), architecture_);
    }
    if (is_hunting()) variables_[image.data()] = variables_of(image_at(image), architecture_);
    for (const auto& [symbol, finding] : found) {
      Known& known = kernels_[symbol];
      // Copies of one template are the same code.
      if (known.image.data() && known.image.data() != image.data() &&
          demangle(symbol).find('<') == std::string::npos)
        known.has_namesakes = true;
      known.finding.worsen(finding);
      known.image = image;
    }
  }

  [[nodiscard]] std::vector<std::string> ptx_for(const Known& known) const {
    if (known.has_namesakes) return {};
    return is_constant_ ? ptx_of(image_at(known.image), architecture_) : kept_ptx_;
  }

  [[nodiscard]] std::string cubin_for(const Known& known) const {
    if (known.has_namesakes) return {};
    return is_constant_ ? cubin_of(image_at(known.image), architecture_) : kept_cubin_;
  }

  [[nodiscard]] std::vector<std::string> flagged_in(Bytes image) const {
    std::vector<std::string> symbols;
    for (const auto& [symbol, known] : kernels_) {
      if (known.image.data() == image.data() && known.finding.verdict != Verdict::clean)
        symbols.push_back(symbol);
    }
    return symbols;
  }

  int architecture_;
  bool is_constant_;
  std::unordered_map<std::string, Known> kernels_;
  std::vector<std::string> kept_ptx_;  // these two are of an image that the program may have freed
  std::string kept_cubin_;
  std::map<const char*, std::vector<std::string>> variables_;  // by image
  std::string failure_;
};

// One or more images. Those in a library's constants are scanned when one of their kernels is launched, and
// any other at once, because the program may free it as soon as the load returns.
class Code {
 public:
  Code(std::vector<Bytes> images, bool constant) : is_constant(constant), images_(std::move(images)) {
    if (is_constant) return;
    const Stopwatch watch;
    for (const int architecture : visible_architectures()) scan_for(architecture);
    images_.clear();
    log(LogLevel::debug, formatted("{:.2f} ms: scanned an image", watch.milliseconds()));
  }

  [[nodiscard]] const void* address() const { return images_.empty() ? nullptr : images_[0].data(); }

  const Scan& scan_for(int architecture) {
    const std::scoped_lock lock(mutex_);
    auto& scan = scans_[architecture];
    if (!scan) scan = std::make_shared<Scan>(images_, architecture, is_constant);
    return *scan;
  }

  std::atomic<const Kernel*>& verdict_for(bool is_function, const std::string& symbol, int architecture) {
    const std::scoped_lock lock(mutex_);
    return verdicts_[{is_function, symbol, architecture}];
  }

  const bool is_constant;

 private:
  std::vector<Bytes> images_;
  std::mutex mutex_;
  std::map<int, std::shared_ptr<Scan>> scans_;
  std::map<std::tuple<bool, std::string, int>, std::atomic<const Kernel*>> verdicts_;
};

struct Images {
  std::mutex mutex;
  std::unordered_map<const void*, std::shared_ptr<Code>> by_handle;
  std::multimap<const void*, const void*> parts;
  HandleCache<const void> wholes;  // by part: cuDNN and cuBLAS look a function up again for each launch
  std::map<std::pair<std::string, std::uintptr_t>, std::shared_ptr<Code>> by_library;
};

Images& known_images() { return immortal<Images>(); }

std::shared_ptr<Code> code_of(const void* handle) {
  const std::scoped_lock lock(known_images().mutex);
  const auto found = known_images().by_handle.find(handle);
  return found == known_images().by_handle.end() ? nullptr : found->second;
}

std::shared_ptr<Code> code_of_kernel(CUfunction handle, bool is_function) {
  const void* whole = nullptr;
  if (CUmodule module = nullptr; is_function && driver().FuncGetModule(&module, handle) == CUDA_SUCCESS)
    whole = module;
  const auto code = code_of(whole);
  return code ? code : code_of(handle);
}

void note(const void* handle, Bytes image, bool is_constant) {
  const auto code = std::make_shared<Code>(std::vector{image}, is_constant);
  const std::scoped_lock lock(known_images().mutex);
  if (std::exchange(known_images().by_handle[handle], code)) known_images().wholes.clear();
}

std::shared_ptr<Code> code_registered_by(const Module& module) {
  const std::scoped_lock lock(known_images().mutex);
  auto& code = known_images().by_library[{module.path, module.begin}];
  if (!code) code = std::make_shared<Code>(fatbins_registered_by(module), true);
  return code;
}

Examination started_in(const Module& module) {
  note_library(module.path);
  return {.library = module.path.empty() ? program_invocation_short_name : std::string(module.file_name()),
          .library_path = module.path,
          .failure = kImageNotFound};
}

}  // namespace

void note_image(const void* handle, const void* image) {
  // An image comes without a length. The driver has accepted it, so its own headers can be believed.
  constexpr std::size_t kUnknownLength = std::size_t{1} << 40;
  const char* start = unwrapped(image);
  note(handle, {start, kUnknownLength}, is_constant(start));
}

void note_image_file(const void* handle, const char* path) {
  std::ifstream file(path, std::ios::binary);
  note(handle, std::string(std::istreambuf_iterator<char>(file), {}), false);
}

[[gnu::hot]] void note_part(const void* part, const void* whole) {
  if (!part || known_images().wholes.find(part) == whole) return;
  const auto code = code_of(whole);
  const std::scoped_lock lock(known_images().mutex);
  const auto before = std::exchange(known_images().by_handle[part], code);
  if (before != code) known_images().parts.emplace(whole, part);
  if (before && before != code) known_images().wholes.clear();
  if (code) known_images().wholes.insert(part, whole);
}

void forget_image(const void* handle) {
  const std::scoped_lock lock(known_images().mutex);
  known_images().wholes.clear();
  for (std::vector<const void*> handles{handle}; !handles.empty();) {
    const void* whole = handles.back();
    handles.pop_back();
    known_images().by_handle.erase(whole);
    for (auto [part, end] = known_images().parts.equal_range(whole); part != end; ++part)
      handles.push_back(part->second);
    known_images().parts.erase(whole);
  }
}

void forget_libraries() {
  const std::scoped_lock lock(known_images().mutex);
  known_images().by_library.clear();
}

bool is_noted(const void* handle) { return code_of(handle) != nullptr; }

Examination examine(CUfunction handle, bool is_function, const std::string& symbol, int architecture,
                    bool wants_scan) {
  const auto code = code_of_kernel(handle, is_function);
  const auto holder = code && code->is_constant ? module_at(code->address()) : std::nullopt;
  const std::vector<Module> callers = holder ? std::vector{*holder} : calling_modules();
  Examination result =
      callers.empty() ? Examination{.library = "unknown", .failure = kImageNotFound} : started_in(callers[0]);
  if (!wants_scan) return result;
  if (code)
    return holder || !code->is_constant ? code->scan_for(architecture).look_up(symbol, result) : result;
  for (const Module& module : callers) {
    const auto registered = code_registered_by(module);
    const Scan& scan = registered->scan_for(architecture);
    result = scan.look_up(symbol, result);
    if (result.finding) return scan.look_up(symbol, started_in(module));
  }
  return result;
}

std::shared_ptr<std::atomic<const Kernel*>> kept_verdict(CUfunction handle, bool is_function,
                                                         const std::string& symbol, int architecture) {
  const auto code = code_of_kernel(handle, is_function);
  return {code, code ? &code->verdict_for(is_function, symbol, architecture) : nullptr};
}

}  // namespace detshim
