#include "switchd/attach/bypass_port.h"

#include "ipc/attachment/attachment.h"
#include "switchd/base/socket.h"

namespace ibemu::switchd {
namespace {

std::uint64_t new_id() {
  static std::uint64_t last = 0;
  return ++last;
}

}  // namespace

BypassPort::BypassPort(os::Descriptors& attachment)
    : id_(new_id()),
      presence_memory_(os::create_shared_memory("presence", sizeof(ipc::Presence))),
      presence_(presence_memory_, sizeof(ipc::Presence)) {
  attachment[ipc::kPresenceMemory] = copy_of(presence_memory_);
  os::checked(attachment[ipc::kPresenceMemory].get(), "fcntl");
  // This is a datagram socket, since no holder of that end can then hang up on the process.
  std::tie(doorbell_, attachment[ipc::kBypassDoorbell]) = os::socket_pair(SOCK_DGRAM);
  std::tie(offers_, attachment[ipc::kBypassOffers]) = os::socket_pair(SOCK_SEQPACKET);
}

bool BypassPort::offer(ipc::BypassOffer offer, const os::FileDescriptor& ring,
                       const BypassPort& neighbour) const {
  offer.neighbour = neighbour.id_;
  const std::array<os::FileDescriptor, ipc::BypassOffer::kDescriptors> descriptors{
      copy_of(ring), copy_of(neighbour.presence_memory_), copy_of(neighbour.doorbell_)};
  const Bytes message{reinterpret_cast<const std::uint8_t*>(&offer), sizeof offer};
  return os::send_with(offers_.get(), message, descriptors, MSG_DONTWAIT) > 0;
}

}  // namespace ibemu::switchd
