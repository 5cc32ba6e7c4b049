// The signatures in force, and matching a kernel against them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "base/names.h"
#include "kernel_db/signature.h"

namespace detshim {

struct Match {
  const Signature* signature = nullptr;  // null: no signature knows the kernel
  Remedy remedy = Remedy::pass;
  NamedValues<std::string> options{};  // the signature's options, with captures filled in
  std::string reason{};                // for Remedy::report: why the kernel is not fixed
  bool drifted = false;                // the name matches, and the parameter sizes do not
};

class Database {
 public:
  // Loads `paths` (files, or folders of *.toml) and then the built-in signatures. Earlier ones win.
  // A file that cannot be used is left out and named in errors().
  explicit Database(Replacements replacements, std::span<const std::string> paths = {});

  [[nodiscard]] Match match(std::string_view demangled_name,
                            std::span<const std::size_t> parameter_sizes) const;

  [[nodiscard]] Replacements replacements() const { return replacements_; }
  [[nodiscard]] const std::vector<Signature>& signatures() const { return signatures_; }
  // Of the files in force, however their lines end.
  [[nodiscard]] std::uint64_t hash() const { return hash_.value(); }
  [[nodiscard]] const std::vector<std::string>& errors() const { return errors_; }

 private:
  void add(std::string_view text, const std::string& file_name);
  void add_path(const std::string& path);

  Replacements replacements_;
  std::vector<Signature> signatures_;
  std::vector<std::string> errors_;
  Hash hash_;
};

// In any case.
bool has_toml_ending(const std::string& path);

// What a Database loads from `folder`, in that order. Subfolders and hidden files are left out.
std::vector<std::string> toml_files_in(const std::string& folder);

}  // namespace detshim
