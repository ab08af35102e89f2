#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "ipc/bypass/bypass.h"
#include "os/file_descriptor.h"
#include "os/shared_memory.h"
#include "provider/bypass/neighbour.h"
#include "provider/process/private_socket.h"

namespace ibemu::provider {

/// What a process holds for its end of a bypass: the mapped ring, and the means to wake the process
/// at the other end.
struct BypassEnd {
  ipc::BypassRing& shared() const { return memory.as<ipc::BypassRing>(); }

  ipc::BypassOffer offer;
  os::Mapping memory;
  std::shared_ptr<Neighbour> neighbour;  ///< All bypasses with one process share this.
};

/// Receives the daemon's offers from their socket, and maps what they carry.
///
/// The caller must hold the data-path lock. No call blocks.
class Offers {
 public:
  /// The socket is borrowed.
  explicit Offers(int socket) : socket_(socket) {}

  /// Returns the next offer that waits. It drops those for which the process lacks memory or
  /// descriptors, and their flows go on through the daemon. For each kOffered, the caller must take
  /// all that wait.
  std::optional<BypassEnd> take();

  /// Closes a forked child's copies of the neighbours' sockets. Only the child may call this.
  void leave_to_parent();

 private:
  std::shared_ptr<Neighbour> neighbour_of(std::uint64_t id, const os::FileDescriptor& presence,
                                          os::FileDescriptor doorbell);

  SocketIdentity socket_;
  std::map<std::uint64_t, std::weak_ptr<Neighbour>> neighbours_;
};

}  // namespace ibemu::provider
