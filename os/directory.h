#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>

#include "os/file_descriptor.h"

namespace ibemu::os {

/// An open directory in which other users may have planted links. No method follows a link, writes
/// through one or waits for a FIFO, and all keep to this directory even if another takes its path.
/// A `name` must have no slash. Failures throw std::system_error. The object never changes after
/// construction, so any thread may use it.
class Directory {
 public:
  /// Opens the directory. The path itself is the user's choice, so it may lead through links.
  explicit Directory(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  int fd() const { return file_.get(); }

  /// Returns the entry's own status, not that of what it links to, or nothing if there is no entry.
  std::optional<struct stat> status(const std::string& name) const;
  /// Returns the entry's type, such as S_IFDIR, or 0 if there is no entry.
  mode_t type_of(const std::string& name) const;
  /// Returns whether the entry has the same device and inode as `file`.
  bool holds(const std::string& name, const struct stat& file) const;

  /// Opens an existing folder below this one.
  Directory folder(const std::filesystem::path& relative) const;
  /// Opens a folder below this one, and first makes each folder on the way that is missing. A file
  /// or link that has such a folder's name is removed.
  Directory make_folder(const std::filesystem::path& relative) const;

  /// Opens a plain file, and refuses anything else. With O_CREAT, a new file has mode 0600.
  FileDescriptor open(const std::string& name, int flags) const;
  /// Makes an empty file for writing, in place of whatever has its name.
  FileDescriptor create(const std::string& name, mode_t mode, int flags = 0) const;
  /// Makes a file as create() does, and writes `text` to it.
  void write(const std::string& name, mode_t mode, std::string_view text) const;
  /// Makes the entry a symbolic link to `target`, unless it is one already.
  void link(const std::string& name, const std::string& target) const;
  /// Renames the entry into `to`, in place of any file that has the new name.
  void move(const std::string& name, const Directory& to, const std::string& new_name) const;

  /// Removes the entry if there is one, unless it is a folder. Returns false if it is still there.
  bool remove(const std::string& name) const noexcept;
  /// Removes the entry if there is one, with all that is in it.
  void remove_all(const std::string& name) const;

 private:
  Directory(const Directory& parent, const std::string& name);

  /// Returns the result of a system call, or if that is negative throws an error that names the
  /// entry.
  int check(int result, const char* action, const std::string& name) const;

  std::filesystem::path path_;
  FileDescriptor file_;
};

}  // namespace ibemu::os
