// An open file of /dev/infiniband, other than a uverbs node.
//
// The program holds one end of a SOCK_SEQPACKET pair, and the daemon the other. So poll, dup, fork,
// O_NONBLOCK and the last close need no emulation, and the shim keeps no state: the socket's own
// name says which file it is. What the daemon posts makes the file readable. A call carries a
// socket for its answer, which therefore never mixes with those messages or with other threads'.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "os/unix_socket.h"

namespace ibemu::ipc {

/// No message is empty, or longer than this.
inline constexpr std::size_t kMaxDeviceMessage = std::size_t{128} * 1024;

/// Marks the program's end as an open of `name`.
void name_device_file(const os::FileDescriptor& socket, std::string_view name);

/// The name that a descriptor was marked with, if any. Safe in a signal handler; keeps errno.
class DeviceFileName {
 public:
  explicit DeviceFileName(int fd);
  bool starts_with(std::string_view prefix) const;

 private:
  std::array<char, 108> text_{};
};

/// Sends a message and waits for its answer, even if `fd` does not block. Throws std::system_error
/// with the errno that the daemon refuses it with, or with ENODEV if the daemon is gone.
std::vector<std::uint8_t> call_device(int fd, Bytes message);

/// The daemon's side of one call_device(). It may be kept, and answered later.
class DeviceCaller {
 public:
  DeviceCaller() = default;
  explicit DeviceCaller(os::FileDescriptor socket) : socket_(std::move(socket)) {}

  /// These do nothing if the message came without a socket, or has had its answer.
  void answer(Bytes result) { finish(0, result); }
  void refuse(int error) { finish(error, {}); }

 private:
  void finish(int error, Bytes result);

  os::FileDescriptor socket_;
};

}  // namespace ibemu::ipc
