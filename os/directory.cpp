#include "os/directory.h"

#include <dirent.h>
#include <fcntl.h>

#include <cstdio>
#include <memory>

#include "os/error.h"

namespace ibemu::os {
namespace {

constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;

}  // namespace

Directory::Directory(const std::filesystem::path& path)
    : path_(path), file_(checked(::open(path.c_str(), kFolderFlags), path.c_str())) {}

Directory::Directory(const Directory& parent, const std::string& name)
    : path_(parent.path_ / name),
      file_(parent.check(openat(parent.fd(), name.c_str(), kFolderFlags | O_NOFOLLOW), "open",
                         name)) {}

int Directory::check(int result, const char* action, const std::string& name) const {
  if (result >= 0) return result;
  const std::error_code cause{errno, std::generic_category()};
  throw std::system_error(cause, std::string("cannot ") + action + " " + (path_ / name).string());
}

std::optional<struct stat> Directory::status(const std::string& name) const {
  struct stat entry{};
  if (fstatat(fd(), name.c_str(), &entry, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return entry;
}

mode_t Directory::type_of(const std::string& name) const {
  const auto entry = status(name);
  return entry ? entry->st_mode & S_IFMT : 0;
}

bool Directory::holds(const std::string& name, const struct stat& file) const {
  const auto entry = status(name);
  return entry && entry->st_dev == file.st_dev && entry->st_ino == file.st_ino;
}

Directory Directory::folder(const std::filesystem::path& relative) const {
  if (!relative.has_parent_path()) return {*this, relative};
  return {folder(relative.parent_path()), relative.filename()};
}

Directory Directory::make_folder(const std::filesystem::path& relative) const {
  if (relative.has_parent_path())
    return make_folder(relative.parent_path()).make_folder(relative.filename());
  if (type_of(relative) != S_IFDIR) {
    remove(relative);
    if (mkdirat(fd(), relative.c_str(), 0755) != 0 && errno != EEXIST) check(-1, "make", relative);
  }
  return {*this, relative};
}

FileDescriptor Directory::open(const std::string& name, int flags) const {
  flags |= O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  FileDescriptor file{check(openat(fd(), name.c_str(), flags, S_IRUSR | S_IWUSR), "open", name)};
  struct stat opened{};
  fstat(file.get(), &opened);
  if (!S_ISREG(opened.st_mode)) throw Error(EINVAL, (path_ / name).string() + " is no plain file");
  return file;
}

FileDescriptor Directory::create(const std::string& name, mode_t mode, int flags) const {
  remove(name);
  flags |= O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
  return FileDescriptor{check(openat(fd(), name.c_str(), flags, mode), "write", name)};
}

void Directory::write(const std::string& name, mode_t mode, std::string_view text) const {
  const FileDescriptor file = create(name, mode);
  while (!text.empty()) {
    const auto written = static_cast<int>(::write(file.get(), text.data(), text.size()));
    text.remove_prefix(check(written, "write", name));
  }
}

void Directory::link(const std::string& name, const std::string& target) const {
  std::string present(target.size() + 1, '\0');
  const ssize_t size = readlinkat(fd(), name.c_str(), present.data(), present.size());
  if (size == std::ssize(target) && present.starts_with(target)) return;
  if (size >= 0 || errno != ENOENT) remove_all(name);
  // Another process may be making the same link.
  if (symlinkat(target.c_str(), fd(), name.c_str()) != 0 && errno != EEXIST)
    check(-1, "make", name);
}

void Directory::move(const std::string& name, const Directory& to,
                     const std::string& new_name) const {
  to.check(renameat(fd(), name.c_str(), to.fd(), new_name.c_str()), "write", new_name);
}

bool Directory::remove(const std::string& name) const noexcept {
  return unlinkat(fd(), name.c_str(), 0) == 0 || errno == ENOENT;
}

void Directory::remove_all(const std::string& name) const {
  if (remove(name)) return;
  if (errno != EISDIR) check(-1, "remove", name);
  const Directory inner{*this, name};
  const int readable = check(openat(inner.fd(), ".", O_RDONLY | O_CLOEXEC), "read", name);
  const std::unique_ptr<DIR, int (*)(DIR*)> entries{fdopendir(readable), closedir};
  if (!entries) check(-1, "read", name);
  while (const dirent* entry = readdir(entries.get())) {
    const std::string entry_name = entry->d_name;
    if (entry_name != "." && entry_name != "..") inner.remove_all(entry_name);
  }
  check(unlinkat(fd(), name.c_str(), AT_REMOVEDIR), "remove", name);
}

}  // namespace ibemu::os
