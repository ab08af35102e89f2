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

/// The file, pipe or socket to which a stream of pcapng is written. Wireshark refuses a file that
/// ends within a block, as one does when its disk fills up, so the destructor truncates a regular
/// file to its last whole block. It has no lock, so use it from one thread at a time.
class CaptureFile {
 public:
  explicit CaptureFile(FileDescriptor file);
  CaptureFile(const CaptureFile&) = delete;
  ~CaptureFile();

  /// Does what write(2) does, and retries if a signal interrupts it. Successive calls must pass the
  /// stream in order, since they keep track of where its blocks end.
  ssize_t write(Bytes bytes);
  int fd() const { return file_.get(); }

  /// Returns whether anything has been written, or taken by the reader, since the last call. A pipe
  /// makes room only a page at a time, so this shows a slow reader's progress long before a write
  /// would succeed.
  bool has_advanced();
  /// Returns how many bytes can be written without blocking, once poll() has said that there is
  /// room.
  std::size_t room() const;

 private:
  void follow(Bytes written);
  /// Returns the bytes that a pipe or a socket holds for its reader, and 0 for other files.
  int unread() const;

  FileDescriptor file_;
  mode_t type_ = 0;
  bool has_written_ = false;  ///< Whether a write has succeeded since the last has_advanced().
  int last_unread_ = 0;
  std::array<std::uint8_t, 8> header_{};  ///< The type and the length of the unfinished block.
  std::size_t unfinished_ = 0;            ///< The bytes of that block that have been written.
};

}  // namespace ibemu::os
