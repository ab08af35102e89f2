#include "cli/launch/installation.h"

#include <fmt/core.h>

#include <filesystem>

#include "ipc/control/fabric_directory.h"
#include "os/directory.h"
#include "os/error.h"

namespace ibemu::cli {
namespace {

namespace fs = std::filesystem;

fs::path find_file(const char* relative_path) {
  const fs::path path =
      (fs::read_symlink("/proc/self/exe").parent_path() / relative_path).lexically_normal();
  if (fs::exists(path)) return path;
  throw os::Error(ENOENT, path.string() + " is missing; build or install ibemu again");
}

}  // namespace

std::string daemon_path() { return find_file("ibemu-switchd"); }

std::string preload_path() {
  const fs::path library = find_file("../lib/libibemu.so");
  // The loader also expands words that start with a dollar sign.
  if (library.native().find_first_of(" :$") == std::string::npos) return library;

  const std::string root = ipc::default_runtime_directory();
  ipc::make_private_directory(root);
  const os::Directory aliases =
      os::Directory{root}.make_folder(fmt::format(".lib-{:x}", fs::hash_value(library)));
  // The loader looks for bundled libraries in $ORIGIN/../lib, with the alias's folder as $ORIGIN.
  aliases.link("lib", library.parent_path());
  const os::Directory preload = aliases.make_folder("preload");
  preload.link(library.filename(), library);
  return preload.path() / library.filename();
}

}  // namespace ibemu::cli
