#pragma once

#include <sys/epoll.h>

#include "os/file_descriptor.h"

namespace ibemu::trunk {

/// An epoll set, which gives a medium one fixed descriptor that is readable whenever any of a
/// changing set of descriptors is. No call blocks. It has no lock, so only one thread at a time may
/// use it.
class WatchSet {
 public:
  /// Keeps a descriptor in the set for as long as this exists. Both the descriptor and the set must
  /// outlive it. Closing the descriptor would not remove it, since a forked child may hold a copy.
  class Member {
   public:
    Member(const WatchSet& set, int fd) : set_(set.fd()), fd_(fd) {
      epoll_event event{.events = EPOLLIN};
      os::checked(epoll_ctl(set_, EPOLL_CTL_ADD, fd_, &event), "epoll_ctl");
    }
    Member(const Member&) = delete;
    ~Member() { epoll_ctl(set_, EPOLL_CTL_DEL, fd_, nullptr); }

   private:
    int set_;
    int fd_;
  };

  int fd() const { return epoll_.get(); }

 private:
  os::FileDescriptor epoll_{os::checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")};
};

}  // namespace ibemu::trunk
