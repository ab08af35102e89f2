#include "cli/installation.h"

#include <fmt/core.h>

#include <filesystem>

#include "link/error.h"
#include "link/fabric_directory.h"

namespace ibemu::cli {
namespace {

namespace fs = std::filesystem;

fs::path find_file(const char* relative_path) {
  const fs::path path =
      (fs::read_symlink("/proc/self/exe").parent_path() / relative_path).lexically_normal();
  if (fs::exists(path)) return path;
  throw link::Error(ENOENT, path.string() + " is missing; build or install ibemu again");
}

fs::path make_alias(const fs::path& target, fs::path alias) {
  fs::create_directories(alias.parent_path());
  std::error_code failure;
  fs::create_symlink(target, alias, failure);
  if (failure && failure != std::errc::file_exists) throw std::system_error(failure, alias);
  return alias;
}

}  // namespace

std::string daemon_path() { return find_file("ibemu-switchd"); }

std::string preload_path() {
  const fs::path library = find_file("../lib/libibemu.so");
  // The loader also expands words that start with a dollar sign.
  if (library.native().find_first_of(" :$") == std::string::npos) return library;

  const std::string root = link::default_runtime_directory();
  link::make_private_directory(root);
  const fs::path aliases = fmt::format("{}/.lib-{:x}", root, fs::hash_value(library));
  // The loader looks for bundled libraries in $ORIGIN/../lib, with the alias's folder as $ORIGIN.
  make_alias(library.parent_path(), aliases / "lib");
  return make_alias(library, aliases / "preload/libibemu.so");
}

}  // namespace ibemu::cli
