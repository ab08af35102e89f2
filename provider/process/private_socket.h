#pragma once

#include <sys/types.h>

#include <cstddef>
#include <utility>

#include "os/file_descriptor.h"
#include "wire/bytes.h"

namespace ibemu::provider {

/// Remembers which socket a descriptor number stood for. A program can close descriptors that it
/// never opened, with close_range() say, and the number then goes to some file of its own.
///
/// It does not own the socket. Any thread may call its const functions, with no lock.
class SocketIdentity {
 public:
  SocketIdentity() = default;
  explicit SocketIdentity(int fd);

  int fd() const { return fd_; }
  /// Returns whether the number still stands for that socket. It costs a system call.
  bool is_current() const;

  // These two never block, raise SIGPIPE, act as a cancellation point or touch another's file.

  /// Returns false if the socket is full or gone.
  bool send(Bytes record) const;
  /// Returns the size of the record, or 0 if there is none.
  std::size_t receive(MutableBytes into) const;

 private:
  int fd_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

/// Owns a socket of ours among the program's descriptors, and closes it unless the program has. It
/// has no lock of its own: its owner's lock guards it.
class PrivateSocket : public SocketIdentity {
 public:
  PrivateSocket() = default;
  explicit PrivateSocket(os::FileDescriptor socket) : SocketIdentity(socket.release()) {}
  PrivateSocket(PrivateSocket&& other) noexcept { *this = std::move(other); }
  PrivateSocket& operator=(PrivateSocket&& other) noexcept {
    std::swap<SocketIdentity>(*this, other);
    return *this;
  }
  ~PrivateSocket();
};

}  // namespace ibemu::provider
