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

}  // namespace

std::string daemon_path() { return find_file("ibemu-switchd"); }

std::string preload_path() {
  const fs::path library = find_file("../lib/libibemu.so");
  // The loader also expands words that start with a dollar sign.
  if (library.native().find_first_of(" :$") == std::string::npos) return library;

  const std::string root = link::default_runtime_directory();
  link::make_private_directory(root);
  const fs::path alias = fmt::format("{}/.lib-{:x}/libibemu.so", root, fs::hash_value(library));
  fs::create_directories(alias.parent_path());
  std::error_code failure;
  fs::create_symlink(library, alias, failure);
  if (failure && failure != std::errc::file_exists) throw std::system_error(failure, alias);
  return alias;
}

}  // namespace ibemu::cli
