#pragma once

#include "ipc/attachment/presence.h"
#include "ipc/bypass/bypass.h"
#include "os/shared_memory.h"
#include "os/unix_socket.h"

namespace ibemu::switchd {

/// What a process needs to take part in bypasses: a socket on which it is offered them, and the
/// means to wake it, which go to the process at the other end. Nothing here blocks. It is used on
/// the daemon's one thread.
class BypassPort {
 public:
  /// Puts the process's own ends in `attachment`.
  explicit BypassPort(os::Descriptors& attachment);

  ipc::Presence& presence() const { return presence_.as<ipc::Presence>(); }

  /// Sends the offer with the bypass's ring and the means to wake the other end.
  /// Returns false if the process has no room for the offer.
  bool offer(ipc::BypassOffer offer, const os::FileDescriptor& ring,
             const BypassPort& neighbour) const;

 private:
  std::uint64_t id_;
  os::FileDescriptor presence_memory_;
  os::Mapping presence_;
  os::FileDescriptor doorbell_;
  os::FileDescriptor offers_;
};

}  // namespace ibemu::switchd
