#pragma once

#include <sys/types.h>

#include <array>
#include <string>

#include "os/file_descriptor.h"
#include "wire/bytes.h"

namespace ibemu::os {

/// Opens `path` for a capture, and empties it. A capture holds payloads and keys, so a regular file
/// gets mode 0600, unless the path only names a descriptor, as /dev/stdout does.
FileDescriptor create_capture_file(const std::string& path);

/// Where a stream of pcapng goes. Wireshark refuses a file that ends within a block, as one does
/// when its disk fills up, so a regular file is cut back to its last whole block when this ends.
class CaptureFile {
 public:
  explicit CaptureFile(FileDescriptor file);
  CaptureFile(const CaptureFile&) = delete;
  ~CaptureFile();

  /// As write(2), except that it carries on after a signal.
  ssize_t write(Bytes bytes);
  int fd() const { return file_.get(); }

  /// Whether the reader has taken anything since the last call. A pipe makes room only a page at a
  /// time, so a slow reader shows in this long before a write would succeed.
  bool has_advanced();
  /// How much can be written without blocking, once poll() has said that there is room.
  std::size_t room() const;

 private:
  void follow(Bytes written);
  /// What a pipe or a socket holds for its reader, and 0 for other files.
  int unread() const;

  FileDescriptor file_;
  mode_t type_ = 0;
  bool has_written_ = false;  ///< Since the last has_advanced().
  int last_unread_ = 0;
  std::array<std::uint8_t, 8> header_{};  ///< The type and the length of the unfinished block,
  std::size_t unfinished_ = 0;            ///< and how much of it has been written.
};

}  // namespace ibemu::os
