#include "switchd/lane_port.h"

#include "link/attachment.h"
#include "switchd/socket.h"

namespace ibemu::switchd {
namespace {

std::uint64_t new_id() {
  static std::uint64_t last = 0;
  return ++last;
}

}  // namespace

LanePort::LanePort(link::Descriptors& attachment)
    : id_(new_id()),
      presence_memory_(link::create_shared_memory("presence", sizeof(link::Presence))),
      presence_(presence_memory_, sizeof(link::Presence)) {
  attachment[link::kPresenceMemory] = copy_of(presence_memory_);
  link::checked(attachment[link::kPresenceMemory].get(), "fcntl");
  // Datagrams, since no holder of that end can then hang up on the process.
  std::tie(knocker_, attachment[link::kKnocker]) = link::socket_pair(SOCK_DGRAM);
  std::tie(offers_, attachment[link::kOffers]) = link::socket_pair(SOCK_SEQPACKET);
}

bool LanePort::offer(link::LaneOffer offer, const link::FileDescriptor& lane,
                     const LanePort& neighbour) const {
  offer.neighbour = neighbour.id_;
  const std::array<link::FileDescriptor, link::LaneOffer::kDescriptors> descriptors{
      copy_of(lane), copy_of(neighbour.presence_memory_), copy_of(neighbour.knocker_)};
  const Bytes message{reinterpret_cast<const std::uint8_t*>(&offer), sizeof offer};
  return link::send_with(offers_.get(), message, descriptors, MSG_DONTWAIT) > 0;
}

}  // namespace ibemu::switchd
