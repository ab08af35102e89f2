#include "provider/process/private_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "os/no_cancellation.h"

namespace ibemu::provider {

SocketIdentity::SocketIdentity(int fd) : fd_(fd) {
  struct stat status{};
  os::checked(fstat(fd, &status), "fstat");
  device_ = status.st_dev;
  inode_ = status.st_ino;
}

bool SocketIdentity::is_current() const {
  struct stat status{};
  return fd_ >= 0 && fstat(fd_, &status) == 0 && status.st_dev == device_ &&
         status.st_ino == inode_;
}

bool SocketIdentity::send(Bytes record) const {
  return is_current() && syscall(SYS_sendto, fd_, record.data(), record.size(),
                                 MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0) > 0;
}

std::size_t SocketIdentity::receive(MutableBytes into) const {
  if (!is_current()) return 0;
  return std::max(
      syscall(SYS_recvfrom, fd_, into.data(), into.size(), MSG_DONTWAIT, nullptr, nullptr), 0L);
}

PrivateSocket::~PrivateSocket() {
  const os::NoCancellation held_off;  // A bypass can end inside any verb.
  if (is_current()) ::close(fd());
}

}  // namespace ibemu::provider
