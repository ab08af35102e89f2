#include "ipc/control/fabric_directory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "os/error.h"
#include "os/file_descriptor.h"

namespace ibemu::ipc {
namespace {

/// A fabric's name must go on meaning the same directory after the process has changed its user.
uid_t first_user() noexcept {
  static const uid_t user = geteuid();
  return user;
}
[[maybe_unused]] const uid_t user_at_load = first_user();

bool is_ours(const struct stat& file) {
  return file.st_uid == geteuid() || file.st_uid == first_user();
}

std::string absolute_path(std::string_view path) {
  const std::filesystem::path normal = std::filesystem::absolute(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

/// Anyone can make /tmp/ibemu-UID before its user does, and then pose as that user's daemon.
void refuse_if_foreign(const std::string& path) {
  struct stat entry{};
  struct stat target{};
  if (lstat(path.c_str(), &entry) != 0 || stat(path.c_str(), &target) != 0) return;
  const char* fault = nullptr;
  if (!is_ours(entry) || !is_ours(target)) {
    fault = " belongs to another user";
  } else if (!S_ISDIR(target.st_mode)) {
    fault = " is not a directory";
  } else if ((target.st_mode & S_IWOTH) != 0) {
    fault = " can be written by anyone";
  }
  if (fault == nullptr) return;
  throw os::Error(EACCES,
                  path + fault + "; name a directory of your own in --fabric or IBEMU_RUNTIME_DIR");
}

}  // namespace

std::string default_runtime_directory() { return "/tmp/ibemu-" + std::to_string(first_user()); }

std::string runtime_directory() {
  const std::string chosen = environment_path(kRuntimeDirectoryVariable);
  return chosen.empty() ? default_runtime_directory() : absolute_path(chosen);
}

void make_private_directory(const std::string& path) {
  const std::string failure = "cannot make the directory " + path;
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) os::checked(-1, failure.c_str());
  refuse_if_foreign(path);
}

FabricDirectory::FabricDirectory(std::string_view name_or_path) {
  const bool is_given = !name_or_path.empty();
  if (!is_given) name_or_path = environment(kFabricVariable);
  if (name_or_path.empty()) name_or_path = "default";
  const bool is_path = name_or_path.find('/') != std::string_view::npos || name_or_path == "." ||
                       name_or_path == "..";
  const std::string root = runtime_directory();
  if (is_path) {
    path_ = absolute_path(is_given ? name_or_path : environment_path(kFabricVariable));
  } else {
    path_ = root + "/" + std::string(name_or_path);
  }

  const std::filesystem::path parts = path_;
  const bool has_name = parts.parent_path() == root;
  label_ = has_name ? parts.filename().string() : path_;
  if (!is_path) refuse_if_foreign(root);
}

FabricDirectory FabricDirectory::create_unique() {
  const std::string root = runtime_directory();
  make_private_directory(root);
  std::string path = root + "/private-XXXXXX";
  const std::string failure = "cannot make a directory in " + root;
  if (mkdtemp(path.data()) == nullptr) os::checked(-1, failure.c_str());
  return FabricDirectory{path};
}

void FabricDirectory::create() const {
  if (label_ != path_) make_private_directory(runtime_directory());
  make_private_directory(path_);
}

}  // namespace ibemu::ipc
