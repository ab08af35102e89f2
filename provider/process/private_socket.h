#pragma once

#include <sys/types.h>

#include "os/file_descriptor.h"
#include "wire/bytes.h"

namespace ibemu::provider {

/// Remembers which socket a descriptor number stood for. A program can close descriptors that it
/// never opened, with close_range() say, and the number then goes to some file of its own.
class SocketName {
 public:
  SocketName() = default;
  explicit SocketName(int fd);

  int fd() const { return fd_; }
  bool is_current() const;

  /// Neither blocks, raises SIGPIPE or is a cancellation point, or touches another's file.
  bool send(Bytes record) const;
  std::size_t receive(MutableBytes into) const;

 private:
  int fd_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

/// A socket of ours among the program's descriptors.
class PrivateSocket : public SocketName {
 public:
  PrivateSocket() = default;
  explicit PrivateSocket(os::FileDescriptor socket) : SocketName(socket.release()) {}
  PrivateSocket(PrivateSocket&& other) noexcept { *this = std::move(other); }
  PrivateSocket& operator=(PrivateSocket&& other) noexcept {
    std::swap<SocketName>(*this, other);
    return *this;
  }
  ~PrivateSocket();
};

}  // namespace ibemu::provider
