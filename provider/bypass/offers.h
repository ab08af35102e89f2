#pragma once

#include <map>

#include "ipc/bypass/bypass.h"
#include "provider/bypass/neighbour.h"

namespace ibemu::provider {

/// One end of a lane, mapped.
struct BypassEnd {
  ipc::BypassRing& shared() const { return memory.as<ipc::BypassRing>(); }

  ipc::BypassOffer offer;
  os::Mapping memory;
  std::shared_ptr<Neighbour> neighbour;
};

/// The socket on which the daemon hands out lanes.
class Offers {
 public:
  explicit Offers(int socket) : socket_(socket) {}

  /// The next one that waits. Those for which the process lacks memory or descriptors are passed
  /// over, so that their flows go on through the daemon.
  std::optional<BypassEnd> take();

  /// In a forked child.
  void leave_to_parent();

 private:
  std::shared_ptr<Neighbour> meet(std::uint64_t id, const os::FileDescriptor& presence,
                                  os::FileDescriptor knocker);

  SocketName socket_;
  std::map<std::uint64_t, std::weak_ptr<Neighbour>> neighbours_;
};

}  // namespace ibemu::provider
