#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>

#include "os/file_descriptor.h"

namespace ibemu::os {

/// An open directory, in which others may have planted links. Nothing here follows a link, writes
/// through one or waits for a FIFO, and nothing touches a new directory that has taken this one's
/// path. A `name` has no slash. Failures are std::system_error.
class Directory {
 public:
  /// The path itself is the user's choice, and may lead through links.
  explicit Directory(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  int fd() const { return file_.get(); }

  /// The entry's own status, not that of what it links to.
  std::optional<struct stat> status(const std::string& name) const;
  /// The entry's type, such as S_IFDIR, or 0 if there is none.
  mode_t type_of(const std::string& name) const;
  /// Whether the entry is the file that has this status.
  bool holds(const std::string& name, const struct stat& file) const;

  Directory folder(const std::filesystem::path& relative) const;
  /// Makes each folder on the way that is missing, in place of whatever has its name.
  Directory make_folder(const std::filesystem::path& relative) const;

  /// Opens a plain file, and refuses anything else. With O_CREAT, a new file has mode 0600.
  FileDescriptor open(const std::string& name, int flags) const;
  /// Makes an empty file for writing, in place of whatever has its name.
  FileDescriptor create(const std::string& name, mode_t mode, int flags = 0) const;
  /// Makes such a file, which holds `text`.
  void write(const std::string& name, mode_t mode, std::string_view text) const;
  /// Makes the entry a symbolic link to `target`, unless it is one already.
  void link(const std::string& name, const std::string& target) const;
  void move(const std::string& name, const Directory& to, const std::string& new_name) const;

  /// Removes the entry if there is one, unless it is a folder. Returns false if it is still there.
  bool remove(const std::string& name) const noexcept;
  /// Removes the entry if there is one, with all that is in it.
  void remove_all(const std::string& name) const;

 private:
  Directory(const Directory& parent, const std::string& name);

  /// Passes on the result of a system call, or throws an error that names the entry.
  int check(int result, const char* action, const std::string& name) const;

  std::filesystem::path path_;
  FileDescriptor file_;
};

}  // namespace ibemu::os
