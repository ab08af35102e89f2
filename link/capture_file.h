#pragma once

#include <array>
#include <string>

#include "link/file_descriptor.h"
#include "wire/bytes.h"

namespace ibemu::link {

/// Opens `path` for a capture, and empties it. A capture holds payloads and keys, so a regular file
/// gets mode 0600, unless the path only names a descriptor, as /dev/stdout does.
FileDescriptor create_capture_file(const std::string& path);

/// Where a stream of pcapng goes. Wireshark refuses a file that ends within a block, as one does
/// when its disk fills up, so a regular file is cut back to its last whole block when this ends.
class CaptureFile {
 public:
  explicit CaptureFile(FileDescriptor file) : file_(std::move(file)) {}
  CaptureFile(const CaptureFile&) = delete;
  ~CaptureFile();

  /// As write(2), except that it carries on after a signal.
  ssize_t write(Bytes bytes);
  int fd() const { return file_.get(); }

 private:
  void follow(Bytes written);

  FileDescriptor file_;
  std::array<std::uint8_t, 8> header_{};  ///< The type and the length of the unfinished block,
  std::size_t unfinished_ = 0;            ///< and how much of it has been written.
};

}  // namespace ibemu::link
